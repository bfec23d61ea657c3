import type { Status } from "../../api/views.ts";
import type { Ref } from "../../machines/core/entity.ts";
import { type Content, h, visible } from "./dom.ts";
import { entityAddress } from "./routes.ts";

/** What fills the window beside the menu. */
export interface View {
  readonly title: string;
  readonly element: HTMLElement;
  /** Reads afresh what it shows. */
  readonly refresh: (status: Status) => Promise<void>;
  /** Whether a change to this entity could alter it. */
  readonly shows: (changed: Ref) => boolean;
}

const tones: Readonly<Record<string, readonly string[]>> = {
  busy: ["running", "in_progress", "active", "ready", "triggered"],
  waiting: [
    "queued",
    "acquiring",
    "pending_cleanup",
    "retained",
    "scheduled",
    "reserved",
    "removing",
    "restoring",
    "pending",
    "recovering",
    "in_review",
    "blocked",
  ],
  good: ["succeeded", "done", "released", "confirmed"],
  bad: ["failed", "timed_out", "refused", "stuck"],
};

/** The class that colours a status. */
export function toneOf(status: string): string {
  return Object.keys(tones).find((tone) => tones[tone]?.includes(status)) ?? "quiet";
}

/** A status, in its colour. */
export function badge(status: string): HTMLElement {
  return h("span", { class: `badge ${toneOf(status)}` }, status);
}

/** A link to an entity's page. */
export function link(kind: string, id: string): HTMLElement {
  return h("a", { class: "id", href: entityAddress(kind, id) }, id);
}

/** A count, which the server stops at a limit. */
export function count(value: number, { countLimit }: Status): string {
  return `${value.toLocaleString()}${value >= countLimit ? "+" : ""}`;
}

/** A message of the server's, as a sentence begins. */
export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** A titled panel. */
export function card(title: string, ...content: Content[]): HTMLElement {
  return h("section", { class: "card", "aria-label": title }, h("h2", {}, title), content);
}

/** A command line, with a button that copies it as it is shown. Browsers allow that only on HTTPS and loopback. */
export function command(line: string): HTMLElement {
  const copy = async ({ target }: Event) => {
    await navigator.clipboard.writeText(visible(line));
    (target as HTMLElement).textContent = "Copied";
  };
  return h("div", { class: "command" }, h("code", {}, line), isSecureContext && h("button", { click: copy }, "Copy"));
}
