import * as Metric from "effect/Metric";

const counter = (name: string, description: string) => Metric.counter(name, { description, incremental: true });

export const sharingMetrics = {
  admitted: counter("moorline_admitted_total", "Runs and leases whose turn came"),
  drawn: counter("moorline_spares_drawn_total", "Sandboxes that runs drew from pools"),
  evicted: counter("moorline_leases_evicted_total", "Idle sandboxes that gave way to a waiting run"),
  waited: Metric.histogram("moorline_admission_wait_seconds", {
    description: "How long runs and leases waited for their turn",
    boundaries: [0.01, 0.1, 1, 10, 60, 600, 3600, 86_400],
  }),
} as const;
