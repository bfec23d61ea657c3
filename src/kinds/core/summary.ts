import { pacing } from "../../limits.ts";
import { type Entity, earliestTimer } from "../../machines/core/entity.ts";
import { needs, parseLane } from "../../machines/core/lanes.ts";
import type { Lifecycle, Lifecycles } from "../../machines/core/lifecycle.ts";
import { waitOf } from "../../machines/core/lifecycle.ts";
import type { Kind } from "../../machines/core/protocols.ts";
import type { Unreadable } from "../../machines/core/snapshot.ts";
import type { Wait } from "../../machines/core/states.ts";
import { stateName } from "../../machines/core/states.ts";
import { iso } from "../../scalars.ts";
import { quote } from "../../shell.ts";
import type { Circumstances, FullRow } from "../../sql/reads.ts";
import type { Summary } from "./view.ts";

/** A command line that can be pasted into a shell, whatever its ids hold. */
function commandLine(fix: readonly string[]): string {
  // An id that begins with a dash would be read as a flag, unless it comes last and after `--`.
  const at = fix[0] === "task" || fix[0] === "approve" ? 1 : fix.length - 1;
  const id = fix[at] ?? "";
  const words = fix[0] !== "monitor" && id.startsWith("-") ? [...fix.toSpliced(at, 1), "--", id] : fix;
  return ["moorline", ...words].map(quote).join(" ");
}

function describeLane(lane: string): string {
  const { need, host } = parseLane(lane);
  const [type = "", name] = need.split(":");
  const having: Record<string, string> = {
    acquire: `the driver ${name}`,
    launch: `the driver ${name}`,
    release: `the driver ${name}`,
    checkout: `the provider ${name}`,
    use: `the provider ${name}`,
    cleanup: `the provider ${name}, enabled`,
    ancestry: `the provider ${name}, enabled and able to tell what is merged`,
    hook: `the hook ${name}`,
    kind: `the kind ${name}`,
  };
  return `a supervisor${host === null ? "" : ` on ${host}`}${type in having ? ` that has ${having[type]}` : ""}`;
}

type Row = Omit<FullRow, "snapshot">;

type Since = Wait & { readonly since?: number | undefined };

/** The schedule may know of a worse reason to be waiting than the machine does. */
function scheduleWait({ kind, id, schedule }: Row, { now, busyLanes }: Circumstances): Since | null {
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
  if (lane !== null && queued !== null && queued < late) {
    const { need, host } = parseLane(lane);
    const isFull = busyLanes?.some((busy) => busy === lane || (host === null && busy?.startsWith(`${need}@`)));
    const ifDropped = need.startsWith(needs.hook(""))
      ? `; if none will, run "moorline settings drop-hook ${need.slice(5)}"`
      : "";
    const ifGone =
      host === null ? "" : `; if that machine is gone for good, run "${commandLine(["host", "retire", host])}"`;
    return {
      reason: isFull
        ? `it is waiting its turn behind other calls (${need}); if those are healthy, raise callsPerDriver`
        : `it is waiting for ${describeLane(lane)}${ifGone}${ifDropped}`,
      stuck: true,
      since: queued,
      fix: isFull ? ["list", kind] : lane.startsWith("ancestry:") ? ["discard", kind, id] : ["doctor"],
    };
  }
  return due !== null && due < late
    ? { reason: "it is overdue, and no supervisor has taken it up", stuck: true, since: due, fix: ["doctor"] }
    : null;
}

function ownWait(lifecycles: Lifecycles, entity: Entity | Unreadable): Since | null {
  const { kind, id } = entity;
  if ("unreadable" in entity) return { reason: entity.why, stuck: true, fix: ["retry", kind, id] };
  const wait = waitOf(lifecycles[kind] as Lifecycle, entity);
  return wait?.stuck ? { ...wait, since: entity.stuckSince } : wait;
}

export function summarize(
  lifecycles: Lifecycles,
  row: Row,
  circumstances: Circumstances,
  entity: Entity | Unreadable,
): Summary {
  const { id } = row;
  const kind = row.kind as Kind;
  const readable = "unreadable" in entity ? null : entity;
  const wait = scheduleWait(row, circumstances) ?? ownWait(lifecycles, entity);
  const since = wait?.since ?? row.since;
  const nextAt = row.schedule?.cause ? row.schedule.due : readable && earliestTimer(readable.pending)?.at;
  return {
    kind,
    id,
    // An upgrade may have renamed it since the row was written.
    status: readable?.status ?? row.status,
    state: readable ? stateName(readable.state) : "unreadable",
    createdAt: iso(row.created),
    since: iso(row.since),
    wait: wait && {
      reason: wait.reason,
      stuck: wait.stuck === true,
      ...(wait.idle ? { idle: true } : {}),
      since: iso(since),
      ageMs: Math.max(0, circumstances.now - since),
      nextAt: iso(nextAt),
      fix: wait.fix ? commandLine(wait.fix) : null,
    },
  };
}
