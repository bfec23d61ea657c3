import { signal, useComputed } from "@preact/signals";
import type { VNode } from "preact";

/** How far the database's clock, which every time comes from, is ahead of this browser's. */
let aheadMs = 0;
const ticking = signal(Date.now());

/** The time by the database's clock. */
export function now(): number {
  return Date.now() + aheadMs;
}

/** Notes what the database says the time is. */
export function setClock(at: string): void {
  aheadMs = Date.parse(at) - Date.now();
  ticking.value = now();
}

setInterval(() => (ticking.value = now()), 1000);

const units = [
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
] as const;

/** A length of time, in its largest unit. */
export function span(ms: number): string {
  const seconds = Math.round(Math.abs(ms) / 1000);
  // What rounds to 60 min is an hour, and to 24 h a day.
  const fills = (size: number, smaller = 1) => Math.round(seconds / smaller) * smaller >= size;
  const [unit, size] = units.find(([, each], at) => fills(each, units[at + 1]?.[1])) ?? ["s", 1];
  return `${Math.round(seconds / size)} ${unit}`;
}

function relative(ms: number): string {
  if (Math.abs(ms) < 2000) return "just now";
  return ms > 0 ? `in ${span(ms)}` : `${span(ms)} ago`;
}

/** A time by the operator's own calendar and zone. */
export function exact(at: string | number): string {
  return new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
}

function Distance({ at }: { at: string }): VNode {
  const text = useComputed(() => relative(Date.parse(at) - ticking.value));
  return (
    <time dateTime={at} title={exact(at)}>
      {text}
    </time>
  );
}

/** A time, as a distance from now that stays true without asking the server. */
export function Moment({ at }: { at: string }): VNode {
  return <Distance key={at} at={at} />;
}
