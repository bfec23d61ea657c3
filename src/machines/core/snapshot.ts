import * as Schema from "effect/Schema";
import type { StateValue } from "xstate";
import { type Entity, kinds, type Ref } from "./entity.ts";
import { type Lifecycle, quickGuard, type StoredSnapshot, viewOf } from "./lifecycle.ts";

/** An entity whose snapshot this code cannot use. A `newer` one is fine, and is left for a newer node. */
export interface Unreadable extends Ref {
  readonly unreadable: "corrupt" | "newer";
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
    timers: Schema.Record(Schema.String, Schema.Finite),
    outbox: Schema.Array(
      Schema.Struct({
        message: Schema.Struct({ kind: Schema.Literals(kinds), id: Schema.String }),
        at: Schema.Finite,
      }),
    ),
  }),
);

function isState(node: Lifecycle["machine"]["root"] | undefined, state: StateValue | undefined): boolean {
  if (node === undefined || state === undefined) return false;
  if (typeof state === "string") return node.type === "compound" && node.states[state]?.type === "atomic";
  const keys = Object.keys(state);
  const expected = node.type === "parallel" ? Object.keys(node.states).length : 1;
  return keys.length === expected && keys.every((key) => isState(node.states[key], state[key]));
}

export function toSnapshot(lifecycle: Lifecycle, { state, context, pending, stuckSince }: Entity): StoredSnapshot {
  return { format: lifecycle.format, state, context, pending, stuckSince };
}

/** Upgrades and checks a stored snapshot. It never throws: one bad row must not take its neighbours with it. */
export function fromSnapshot(
  lifecycle: Lifecycle,
  row: Ref & { readonly version: number; readonly since: number; readonly snapshot: unknown },
): Entity | Unreadable {
  const { kind, id, version, since } = row;
  try {
    const stored = row.snapshot as StoredSnapshot;
    if (stored.format > lifecycle.format) return { kind, id, unreadable: "newer" };
    const upgrades = lifecycle.upgrades?.slice(stored.format - 1) ?? [];
    const { state, context, pending } = upgrades.reduce((snapshot, upgrade) => upgrade(snapshot), stored);
    const sound =
      stored.format >= 1 &&
      isState(lifecycle.machine.root, state) &&
      lifecycle.isContext(context) &&
      isPending(pending) &&
      !lifecycle.violation?.(viewOf({ state, context }));
    if (!sound) return { kind, id, unreadable: "corrupt" };
    const stuckSince = typeof stored.stuckSince === "number" ? stored.stuckSince : undefined;
    return { kind, id, version, since, stuckSince, state, context, pending };
  } catch {
    return { kind, id, unreadable: "corrupt" };
  }
}
