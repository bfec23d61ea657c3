import type * as Context from "effect/Context";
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

const boundariesMs = [1, 5, 25, 100, 500, 2500, 10_000, 60_000, 300_000];
const inSeconds = Metric.histogram("moorline_call_duration_seconds", {
  description: "How long calls took, by effect and result",
  boundaries: boundariesMs.map((ms) => ms / 1000),
});
/** Kept for the dashboards and alerts that name it. */
const inMs = Metric.histogram("moorline_call_duration_ms", {
  description: "The same as moorline_call_duration_seconds, in milliseconds",
  boundaries: boundariesMs,
});
const labelled = new Map<string, readonly [seconds: typeof inSeconds, ms: typeof inMs]>();

export function recordCall(effect: string, result: string, tookMs: number, services: Context.Context<never>): void {
  const key = `${effect}.${result}`;
  const pair = labelled.get(key) ?? [
    Metric.withAttributes(inSeconds, { effect, result }),
    Metric.withAttributes(inMs, { effect, result }),
  ];
  labelled.set(key, pair);
  pair[0].updateUnsafe(tookMs / 1000, services);
  pair[1].updateUnsafe(tookMs, services);
}
