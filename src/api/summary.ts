import { fromRow } from "../actors/rows.ts";
import { pacing } from "../limits.ts";
import { type Entity, earliestTimer, type Kind } from "../machines/core/entity.ts";
import { needs, parseLane } from "../machines/core/lanes.ts";
import { stateName, viewOf, type Wait } from "../machines/core/lifecycle.ts";
import { step } from "../machines/core/step.ts";
import { lifecycles } from "../machines/lifecycles.ts";
import type { FullRow } from "../sql/reads.ts";
import { iso } from "./scalars.ts";
import { Action, type Summary } from "./views.ts";

/** A command line that can be pasted into a shell, whatever its ids hold. */
function commandLine(fix: readonly string[]): string {
  // An id that begins with a dash would be read as a flag, unless it comes last and after `--`.
  const at = fix[0] === "task" ? 1 : fix.length - 1;
  const id = fix[at] ?? "";
  const words = fix[0] !== "monitor" && id.startsWith("-") ? [...fix.toSpliced(at, 1), "--", id] : fix;
  return ["moorline", ...words]
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`))
    .join(" ");
}

function describeLane(lane: string): string {
  const { need, host } = parseLane(lane);
  const [type = "", name] = need.split(":");
  const having: Record<string, string> = {
    acquire: `the driver ${name}`,
    launch: `the driver ${name}`,
    release: `the driver ${name}`,
    checkout: `the provider ${name}`,
    cleanup: `the provider ${name}, enabled`,
    ancestry: `the provider ${name}, enabled and able to tell what is merged`,
    hook: `the hook ${name}`,
  };
  return `a supervisor${host === null ? "" : ` on ${host}`}${type in having ? ` that has ${having[type]}` : ""}`;
}

/** The schedule may know of a worse reason to be waiting than the machine does. */
function scheduleWait({ kind, id, schedule }: FullRow, now: number): Wait | null {
  if (schedule === null) return null;
  const { cause, due, lane, queued } = schedule;
  const late = now - pacing.overdueMs;
  if (cause !== null) {
    return {
      reason: `${due === null ? "it is parked" : "its actor will restart"}: ${cause}`,
      stuck: true,
      fix: ["retry", kind, id],
    };
  }
  if (lane !== null && (queued ?? now) < late)
    return {
      reason: `it is waiting for ${describeLane(lane)}`,
      stuck: true,
      fix: lane.startsWith(needs.ancestry("")) ? ["discard", kind, id] : ["doctor"],
    };
  return (due ?? now) < late
    ? { reason: "it is overdue, and no supervisor has taken it up", stuck: true, fix: ["doctor"] }
    : null;
}

export function summarize(row: FullRow, now: number): Summary {
  const entity = fromRow(row);
  const { id, status } = row;
  const kind = row.kind as Kind;
  const readable = "unreadable" in entity ? null : entity;
  const own: Wait | null =
    "unreadable" in entity
      ? {
          reason: entity.unreadable === "newer" ? "a newer Moorline wrote it" : "its snapshot is corrupt",
          stuck: true,
          fix: ["retry", kind, id],
        }
      : lifecycles[kind].wait(viewOf(entity));
  const wait = scheduleWait(row, now) ?? own;
  const nextAt = row.schedule?.cause ? row.schedule.due : readable && earliestTimer(readable.pending)?.at;
  return {
    kind,
    id,
    status,
    state: readable ? stateName(readable.state) : "unreadable",
    createdAt: iso(row.created),
    since: iso(row.since),
    wait: wait && {
      reason: wait.reason,
      stuck: wait.stuck === true,
      ageMs: Math.max(0, now - row.since),
      nextAt: iso(nextAt),
      fix: wait.fix ? commandLine(wait.fix) : null,
    },
  };
}

const operable: Record<Kind, readonly Action[]> = {
  task: ["release"],
  run: ["cancel", "retry", "resolve", "discard"],
  monitor: ["trigger", "clear"],
  handover: [],
  source: [],
  workspace: ["retry", "reopen", "discard"],
  lease: ["retry", "discard"],
  sweep: ["retry"],
  errand: ["retry", "discard"],
};

/** Asks the machine itself which of an operator's commands would change anything. */
export function actionsOf(row: FullRow, entity: Entity, now: number): Action[] {
  const changes = (type: Action) => {
    try {
      return step(lifecycles[entity.kind], entity, { type }, { now, hooks: [] }).entity !== entity;
    } catch {
      return false;
    }
  };
  const parked = Boolean(row.schedule?.cause);
  return Action.literals.filter(
    (action) => (action === "retry" && parked) || (operable[entity.kind].includes(action) && changes(action)),
  );
}
