import * as Effect from "effect/Effect";
import { fromRow } from "../../actors/rows.ts";
import type { Fx } from "../../errors.ts";
import { limits } from "../../limits.ts";
import type { AnyEvent, Entity } from "../../machines/core/entity.ts";
import { isHistory, type Lifecycle } from "../../machines/core/lifecycle.ts";
import type { EntityOf, Kind } from "../../machines/core/protocols.ts";
import type { Unreadable } from "../../machines/core/snapshot.ts";
import { isFinished } from "../../machines/task/protocol.ts";
import type { Rows } from "../../sql/reads.ts";
import { summarize } from "../core/summary.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { readLiving } from "./statements.ts";

/** Something that must come to rest before its row may go. */
interface Remainder {
  readonly loss: string;
  /** What would move it on. The first that its machine accepts is sent. */
  readonly events: readonly AnyEvent[];
}

const discard = { type: "discard" };
const awaited = (loss: string): Remainder => ({ loss, events: [] });

/** A kind that is not here has nothing outside the database, and may go as it is. */
const remainders: { readonly [K in Kind]?: (entity: EntityOf<K>) => Remainder | null } = {
  task: ({ context: { status } }) =>
    isFinished(status)
      ? null
      : { loss: "it is cancelled", events: [{ type: "update", status: "cancelled" } as AnyEvent] },
  run: ({ tags, context: { outcome, result, hold, runner } }) => {
    if (!tags.includes("ended")) {
      // A second cancel would not wait for a runner that is being spawned, but it does call off an export.
      const needsCancel = outcome === null || result !== null || tags.includes("workspace_finalizing");
      return { loss: "it is cancelled", events: needsCancel ? [{ type: "cancel" }] : [] };
    }
    if (hold === null) return { loss: "its work, which was not exported", events: [discard] };
    return { loss: "its processes are ended", events: [{ type: runner === null ? "resolve" : "cancel" }] };
  },
  workspace: ({ status, context: { storage } }) =>
    status === "removed" || status === "retired"
      ? null
      : { loss: `whatever was not pushed from ${storage?.path ?? storage?.binding ?? "it"}`, events: [discard] },
  lease: ({ context: { ref, discarded } }) => ({
    loss: `all that is in ${ref ?? "what it is making"}`,
    events: discarded ? [] : [discard],
  }),
  sweep: () => awaited("what an unanswered call may have made"),
  handover: () => awaited("its warm agent"),
  errand: ({ context: { job, failures } }) => ({
    loss: `${job}, if it fails`,
    events: failures > 0 && job !== "clearRunner" ? [discard] : [],
  }),
};

export function remainderOf(lifecycle: Lifecycle, entity: Entity, isForced: boolean): Remainder | null {
  if (isHistory(lifecycle, entity)) return null;
  if (lifecycle.isOwn) return isForced ? null : { loss: "it is discarded", events: [discard] };
  return remainders[entity.kind as Kind]?.(entity as never) ?? null;
}

export interface Remaining extends Remainder {
  readonly entity: Entity | Unreadable;
  readonly isStuck: boolean;
}

/** All that a tenant has that is not at rest. What cannot be read may hold anything, so it counts. */
export const remainsOf: (tools: Toolbox, tenant: string, isForced: boolean) => Fx<Remaining[]> = Effect.fnUntraced(
  function* ({ database, config: { lifecycles } }, tenant, isForced) {
    const remains: Remaining[] = [];
    for (let after: { kind: string; id: string } | undefined = { kind: "", id: "" }; after !== undefined; ) {
      const page: Rows = yield* database.run(readLiving, {
        tenant,
        kind: after.kind,
        id: after.id,
        limit: limits.pageSizeMax,
      });
      for (const row of page.rows) {
        const entity = fromRow(lifecycles, row);
        const unreadable = isForced ? null : awaited("it cannot be read here");
        const remainder =
          "unreadable" in entity ? unreadable : remainderOf(lifecycles[row.kind] as Lifecycle, entity, isForced);
        if (remainder)
          remains.push({
            ...remainder,
            entity,
            isStuck: summarize(lifecycles, row, page, entity).wait?.stuck === true,
          });
      }
      after = page.rows[limits.pageSizeMax - 1];
    }
    return remains;
  },
);
