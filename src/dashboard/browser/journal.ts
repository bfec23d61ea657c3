import type { JournalEntry, JournalPage } from "../../api/views.ts";
import type { Ref } from "../../machines/core/entity.ts";
import { describe, get } from "./api.ts";
import { fill, h } from "./dom.ts";
import { card, sentence } from "./parts.ts";
import { exact, moment } from "./time.ts";

const pageSize = 30;

/** Events hold times as epoch milliseconds. A small number is something else, such as a process's start in ticks. */
const isTime = (name: string | undefined, value: unknown): value is number =>
  name?.endsWith("At") === true && typeof value === "number" && value > 1e12;

/** Each value in an event, under its path. */
function flattened(value: unknown, path: readonly string[] = []): string[] {
  if (value === null) return [];
  if (isTime(path.at(-1), value)) return [`${path.join(".")}: ${exact(value)}`];
  if (typeof value !== "object") return [`${path.join(".")}: ${value as string | number | boolean}`];
  return Object.entries(value).flatMap(([name, inner]) => flattened(inner, [...path, name]));
}

function item({ at, event, state, detail }: JournalEntry): HTMLElement {
  return h(
    "li",
    { class: /failed|lost|refused|denied/.test(event) && "bad" },
    h("div", { class: "line" }, h("strong", {}, event), moment(at)),
    h("div", { class: "id" }, `→ ${state}`),
    flattened(detail).map((text) => h("p", {}, text)),
  );
}

/** An entity's journal as a timeline, the newest first, with older pages on request. */
export function journal(target: Ref): { readonly element: HTMLElement; readonly refresh: () => Promise<void> } {
  const body = h("div", { class: "timeline", tabindex: "0" });
  let entries: readonly JournalEntry[] = [];
  let hasOlder = false;

  const read = (before?: number) => get<JournalPage>("journal", { ...target, before, limit: pageSize });
  const show = (problem?: string) =>
    fill(
      body,
      h("ol", {}, entries.map(item)),
      problem && h("p", { class: "notice bad" }, sentence(problem)),
      hasOlder && h("button", { click: () => readOlder().catch((error) => show(describe(error))) }, "Show older"),
    );
  const readOlder = async () => {
    const oldest = entries.at(-1)?.version;
    const older = await read(oldest);
    if (entries.at(-1)?.version !== oldest) return;
    entries = [...entries, ...older.items];
    hasOlder = older.nextBefore !== null;
    show();
  };
  const refresh = async () => {
    const { items: newest, nextBefore } = await read();
    // Older pages are kept only if they join up with this one, so that the timeline never has a gap.
    const joint = entries.findIndex(({ version }) => version === newest.at(-1)?.version);
    if (joint === -1) hasOlder = nextBefore !== null;
    entries = joint === -1 ? newest : [...newest, ...entries.slice(joint + 1)];
    show();
  };
  return { element: card("Journal", body), refresh };
}
