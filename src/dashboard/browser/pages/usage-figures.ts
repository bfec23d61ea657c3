import { money } from "../parts/text.ts";
import { now } from "../parts/time.tsx";
import type { Usage } from "../server/answers.ts";
import type { Source } from "../server/reads.ts";
import { get } from "../server/request.ts";

export type Amounts = Usage["total"];

/** One thing that is counted. */
export interface Measure {
  readonly name: string;
  readonly label: string;
  readonly of: (amounts: Amounts) => number;
  readonly show: (amount: number) => string;
}

const compact = (amount: number) => amount.toLocaleString([], { notation: amount < 10_000 ? "standard" : "compact" });

function duration(seconds: number): string {
  const [unit, size] = seconds >= 3600 ? ["h", 3600] : seconds >= 60 ? ["min", 60] : ["s", 1];
  return `${(seconds / size).toLocaleString([], { maximumFractionDigits: 1 })} ${unit}`;
}

/** Currencies cannot be added up, so each that was reported is a measure of its own. */
export function measuresOf(total: Amounts): readonly [Measure, ...Measure[]] {
  return [
    { name: "runs", label: "Runs", of: ({ runs }) => runs, show: compact },
    { name: "running", label: "Sandboxes running", of: ({ runningSeconds }) => runningSeconds, show: duration },
    { name: "stopped", label: "Sandboxes stopped", of: ({ stoppedSeconds }) => stoppedSeconds, show: duration },
    { name: "tokens", label: "Tokens", of: ({ totalTokens }) => totalTokens, show: compact },
    ...Object.keys(total.cost).map((currency) => ({
      name: `cost ${currency}`,
      label: "Cost",
      of: ({ cost }: Amounts) => cost[currency] ?? 0,
      show: (amount: number) => money(amount, currency),
    })),
  ];
}

export interface Period {
  readonly name: string;
  readonly slices: number;
  readonly unit: "hour" | "day";
}

export const periods: readonly [Period, ...Period[]] = [
  { name: "24 hours", slices: 24, unit: "hour" },
  { name: "7 days", slices: 7, unit: "day" },
  { name: "30 days", slices: 30, unit: "day" },
];

const lengthsMs = { hour: 3_600_000, day: 86_400_000 };
/** It adds up many rows, and nobody needs it to the second. */
const restMs = 5000;

export interface Slice {
  readonly label: string;
  /** Absent if nothing was used. */
  readonly amounts: Amounts | undefined;
}

/** Where a period begins, so that its last slice is this hour or this day by the operator's own clock. */
function startOf({ slices, unit }: Period): number {
  const at = new Date(now());
  return at.setHours(unit === "hour" ? at.getHours() : 0, 0, 0, 0) - (slices - 1) * lengthsMs[unit];
}

/** A day is named by its middle, which a change to or from summer time does not move to another date. */
function labelOf(startMs: number, unit: Period["unit"]): string {
  if (unit === "hour") return new Date(startMs).toLocaleTimeString([], { hour: "numeric" });
  return new Date(startMs + lengthsMs.day / 2).toLocaleDateString([], { month: "short", day: "numeric" });
}

const follows = () => ["run", "lease"];

export function usageOver(period: Period): Source<{ readonly total: Amounts; readonly slices: readonly Slice[] }> {
  const { slices: length, unit } = period;
  const load = async () => {
    const start = startOf(period);
    const { total, rows } = await get("usage", { from: new Date(start).toISOString(), every: `1 ${unit}` });
    const slices = Array.from({ length }, (_, at) => start + at * lengthsMs[unit]).map((startMs) => ({
      label: labelOf(startMs, unit),
      amounts: rows.find(({ from = "" }) => Date.parse(from) === startMs),
    }));
    return { total, slices };
  };
  return { key: ["usage over", period.name], load, follows, restMs };
}

export type Grouping = "agent" | "driver" | "task" | "tenant";

export function usageBy(by: Grouping, period: Period): Source<Usage> {
  const load = () => {
    const from = new Date(startOf(period)).toISOString();
    return by === "tenant" ? get("usage/all", { from }) : get("usage", { from, by });
  };
  return { key: ["usage by", by, period.name], load, follows, restMs };
}
