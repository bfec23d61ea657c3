import * as Schema from "effect/Schema";
import type { AnyStateNode, StateValue } from "xstate";
import { firstLineOf } from "../../causes.ts";
import { MoorlineError, refusal } from "../../errors.ts";
import { checkContext, quickGuard } from "./context.ts";
import type { Entity, Pending, Ref } from "./entity.ts";
import type { Lifecycle, Stored } from "./lifecycle.ts";
import { rehomeTimers } from "./timers.ts";

/** A snapshot as it is stored. */
export interface StoredSnapshot extends Stored {
  readonly format: number;
  readonly pending: Pending;
  readonly stuckSince?: number | undefined;
}

/** An entity whose snapshot this code cannot use. Only a `corrupt` one is at fault: the others are for another node. */
export interface Unreadable extends Ref {
  readonly unreadable: "corrupt" | "newer" | "unknown kind";
  readonly why: string;
}

export function unreadableError({ kind, id, why }: Unreadable): MoorlineError {
  return refusal("unreadable", `${kind} ${id} cannot be read: ${why}`);
}

const isPending = quickGuard(
  Schema.Struct({
    call: Schema.NullOr(
      Schema.Struct({
        type: Schema.String,
        params: Schema.Struct({ lane: Schema.String }),
        version: Schema.Int,
        at: Schema.Finite,
      }),
    ),
    inbox: Schema.optional(Schema.Array(Schema.Struct({ type: Schema.String }))),
    timers: Schema.Record(Schema.String, Schema.Finite),
    outbox: Schema.Array(
      Schema.Struct({
        message: Schema.Struct({ kind: Schema.String, id: Schema.String }),
        at: Schema.Finite,
      }),
    ),
  }),
);

function isState(node: AnyStateNode | undefined, state: StateValue | undefined): boolean {
  if (node === undefined || state === undefined || state === null) return false;
  if (typeof state === "string")
    return node.type === "compound" && /^(atomic|final)$/.test(node.states[state]?.type ?? "");
  const keys = Object.keys(state);
  const expected = node.type === "compound" ? 1 : Object.keys(node.states).length;
  return keys.length === expected && keys.every((key) => isState(node.states[key], state[key]));
}

export function toSnapshot(lifecycle: Lifecycle, { state, context, pending, stuckSince }: Entity): StoredSnapshot {
  return { format: lifecycle.format, state, context, pending, stuckSince };
}

/** Takes what was stored in a format through every later upgrade. */
export function upgraded({ upgrades = [] }: Lifecycle, format: number, stored: Stored): Stored {
  return upgrades.slice(format - 1).reduce((snapshot, upgrade) => upgrade(snapshot), stored);
}

type Row = Ref & { readonly version: number; readonly since: number; readonly snapshot: unknown };

/** The entity, or what is wrong with its snapshot. */
function restore(lifecycle: Lifecycle, { kind, id, version, since }: Row, stored: StoredSnapshot): Entity | string {
  if (!(stored.format >= 1) || !isPending(stored.pending)) return "it is not a snapshot";
  const latest = upgraded(lifecycle, stored.format, stored);
  if (!isState(lifecycle.machine.root, latest.state))
    return `its machine has no state ${JSON.stringify(latest.state)}; a renamed state needs an upgrade`;
  const checked = checkContext(lifecycle.context, latest.context);
  if ("problem" in checked) return checked.problem;
  const position = lifecycle.position(latest.state);
  const owed = stored.pending.call;
  const isOld = owed !== null && stored.format < lifecycle.format;
  const call = (isOld && lifecycle.upgradeCall?.(owed, checked.context)) || owed;
  if (call !== null && !position.effects.has(call.type))
    return `it owes the effect ${call.type}, which its state does not have`;
  const view = { context: checked.context, tags: position.tags };
  const entity = {
    kind,
    id,
    version,
    state: position.state,
    context: view.context,
    pending: { ...stored.pending, call, timers: rehomeTimers(stored.pending.timers, position) },
    status: position.status(view),
    tags: view.tags,
    since,
    stuckSince: typeof stored.stuckSince === "number" ? stored.stuckSince : undefined,
  };
  return lifecycle.violation?.(entity) ?? entity;
}

/** Upgrades and checks a stored snapshot. It never throws: one bad row must not take its neighbours with it. */
export function fromSnapshot(lifecycle: Lifecycle | undefined, row: Row): Entity | Unreadable {
  const { kind, id } = row;
  const corrupt = (why: string) =>
    ({ kind, id, unreadable: "corrupt", why: `its snapshot is corrupt (${why})` }) as const;
  if (lifecycle === undefined) return unknownKind(row);
  const stored = (row.snapshot ?? {}) as StoredSnapshot;
  if (stored.format > lifecycle.format) {
    const why = lifecycle.isOwn
      ? "newer code wrote it, with more upgrades"
      : "a newer Moorline wrote it; upgrade this one";
    return { kind, id, unreadable: "newer", why };
  }
  try {
    const restored = restore(lifecycle, row, stored);
    return typeof restored === "string" ? corrupt(restored) : restored;
  } catch (error) {
    return corrupt(`reading format ${stored.format} threw: ${firstLineOf(error)}`);
  }
}

export function unknownKind({ kind, id }: Ref): Unreadable {
  return { kind, id, unreadable: "unknown kind", why: `this process was not given the kind ${kind}` };
}
