import { h } from "./dom.ts";

/** How far the database's clock, which every time comes from, is ahead of this browser's. */
let aheadMs = 0;

const units = [
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
] as const;

function relative(at: string): string {
  const seconds = Math.round((Date.parse(at) - Date.now() - aheadMs) / 1000);
  const unit = units.find(([, size]) => Math.abs(seconds) >= size);
  if (unit === undefined) return "now";
  const span = `${Math.round(Math.abs(seconds) / unit[1])} ${unit[0]}`;
  return seconds > 0 ? `in ${span}` : `${span} ago`;
}

/** A time by the operator's own calendar and zone. */
export function exact(at: string | number): string {
  return new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
}

/** A time, shown as a distance from now that `tick` keeps true. */
export function moment(at: string): HTMLElement {
  return h("time", { datetime: at, title: exact(at) }, relative(at));
}

/** Notes what the database says the time is. */
export function setClock(now: string): void {
  aheadMs = Date.parse(now) - Date.now();
}

/** Brings every time on the page up to date, without asking the server. */
export function tick(): void {
  for (const time of document.querySelectorAll("time")) {
    const text = relative(time.dateTime);
    if (time.textContent !== text) time.textContent = text;
  }
}
