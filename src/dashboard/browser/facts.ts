import type { Explanation } from "../../kinds/index.ts";
import type { Ref } from "../../machines/core/entity.ts";
import { type Content, h } from "./dom.ts";
import { badge, link, sentence } from "./parts.ts";
import { exact } from "./time.ts";

/** Another entity that an explanation names. */
interface Relative extends Ref {
  readonly role: string;
  readonly status?: string;
}

/** The fields that name other entities, with the kind and the role of each. */
const relations: Readonly<Record<string, readonly [string, string]>> = {
  taskId: ["task", "Task"],
  parentTaskId: ["task", "Parent"],
  openTasks: ["task", "Open tasks"],
  ownerRunId: ["run", "Owner"],
  runId: ["run", "Run"],
  runs: ["run", "Runs"],
  heldBy: ["run", "Held by"],
  retryOf: ["run", "Retry of"],
  fromRunId: ["run", "From"],
  handedOverFrom: ["run", "Took over from"],
  leaseId: ["lease", "Lease"],
  leases: ["lease", "Leases"],
  workspaceId: ["workspace", "Workspace"],
  sourceId: ["source", "Source"],
};

const shownElsewhere = [
  "kind",
  "id",
  "status",
  "state",
  "since",
  "wait",
  "actions",
  "seen",
  "context",
  ...Object.keys(relations),
];
const verbatimFields = ["answer", "input", "oldText", "newText", "payload", "text"];
const timeField = /(At|Until)$/;

/** The entities that this one names. */
export function relativesOf(entity: Explanation): Relative[] {
  const fields: Readonly<Record<string, unknown>> = entity;
  const named = Object.entries(relations).flatMap(([field, [kind, role]]) =>
    ([fields[field] ?? []].flat() as (string | { id: string; status: string })[])
      .toReversed()
      .map((one) =>
        typeof one === "string" ? { kind, role, id: one } : { kind, role, id: one.id, status: one.status },
      ),
  );
  if (entity.kind !== "task" || entity.monitor === null) return named;
  return [...named, { kind: "monitor", role: "Monitor", id: entity.id, status: entity.monitor.status }];
}

/** Links to relatives, by role. */
export function relativeList(relatives: readonly Relative[]): HTMLElement {
  const entry = ({ kind, id, status }: Relative) =>
    h("div", { class: "line" }, link(kind, id), status && badge(status));
  const roles = [...Map.groupBy(relatives, ({ role }) => role)];
  return h(
    "dl",
    {},
    roles.map(([role, all]) => [h("dt", {}, role), h("dd", {}, all.map(entry))]),
  );
}

function valueOf(field: string, value: unknown): Content {
  // What an agent or a sender wrote is shown as it is, with its lines and names.
  if (verbatimFields.includes(field))
    return h(
      "pre",
      { class: "context", tabindex: "0" },
      typeof value === "string" ? value : JSON.stringify(value, null, 2),
    );
  if (typeof value === "string") return timeField.test(field) ? exact(value) : value;
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (Array.isArray(value)) return value.map((each) => h("div", {}, valueOf(field, each)));
  return typeof value === "object" && value !== null ? fieldList(Object.entries(value)) : String(value);
}

function fieldList(fields: readonly [string, unknown][]): HTMLElement {
  const words = (field: string) => sentence(field.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`));
  const given = fields.filter(([, value]) => [value ?? []].flat().length > 0);
  return h(
    "dl",
    {},
    given.map(([field, value]) => [h("dt", {}, words(field)), h("dd", {}, valueOf(field, value))]),
  );
}

/** The host's context as it is stored. Nothing is read into its names, and no null or empty list is left out. */
export function contextText(context: unknown): HTMLElement {
  return h("pre", { class: "context", tabindex: "0" }, JSON.stringify(context, null, 2));
}

/** Every field of an explanation that has a value and no better place on the page. */
export function factList(entity: Explanation): HTMLElement {
  return fieldList(Object.entries(entity).filter(([field]) => !shownElsewhere.includes(field)));
}
