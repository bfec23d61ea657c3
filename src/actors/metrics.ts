import * as Metric from "effect/Metric";

export const metrics = {
  claims: Metric.counter("moorline_claims_total", { description: "Claims taken", incremental: true }),
  takeovers: Metric.counter("moorline_takeovers_total", {
    description: "Claims taken after they expired",
    incremental: true,
  }),
  restarts: Metric.counter("moorline_actor_restarts_total", {
    description: "Actors restarted after a fault",
    incremental: true,
  }),
  parked: Metric.counter("moorline_parked_total", { description: "Entities parked", incremental: true }),
  pruned: Metric.counter("moorline_pruned_total", { description: "Entities pruned", incremental: true }),
} as const;

const calls = Metric.histogram("moorline_call_duration_ms", {
  description: "Calls, by effect and result",
  boundaries: [1, 5, 25, 100, 500, 2500, 10_000, 60_000, 300_000],
});
const labelled = new Map<string, typeof calls>();

export function callDuration(effect: string, result: string): typeof calls {
  const key = `${effect}.${result}`;
  const metric = labelled.get(key) ?? Metric.withAttributes(calls, { effect, result });
  labelled.set(key, metric);
  return metric;
}
