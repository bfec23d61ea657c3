import * as Effect from "effect/Effect";
import type { Attempt, Handlers } from "../../actors/hosted.ts";
import { pacing } from "../../limits.ts";
import { closedGate } from "../../machines/core/closing.ts";
import type { Entity, Moment } from "../../machines/core/entity.ts";
import type { Lifecycle } from "../../machines/core/lifecycle.ts";
import type { Kind } from "../../machines/core/protocols.ts";
import { wouldChange } from "../../machines/core/step.ts";
import type { ErasureCalls, ErasureContext, Obstacle } from "../../machines/erasure/protocol.ts";
import { noTerms } from "../../machines/limit/protocol.ts";
import { writeSetting } from "../../sql/settings.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { changeLimit } from "../limit/commands.ts";
import { readStanding } from "../limit/statements.ts";
import { dropErasedCaches, wipeFiles } from "./files.ts";
import { type Remaining, remainderOf, remainsOf } from "./remains.ts";
import * as sql from "./statements.ts";

function pending(remains: readonly Remaining[]) {
  const left = Array.from(
    Map.groupBy(remains, ({ entity }) => entity.kind),
    ([kind, all]): Obstacle => ({
      kind,
      count: all.length,
      isStuck: all.some(({ isStuck }) => isStuck),
    }),
  );
  return { type: "pending", left } as const;
}

const about = ({ context }: Attempt) => ({
  ...(context as ErasureContext),
  tenant: (context as ErasureContext).tenant ?? "",
});

export function erasureHandlers(tools: Toolbox): Handlers<ErasureCalls> {
  const { database, gateway, node, streams } = tools;
  const { run } = database;

  const nextEvent = (entity: Entity, moment: Moment) => {
    const lifecycle: Lifecycle = node.lifecycleOf(entity);
    return remainderOf(lifecycle, entity, false)?.events.find((event) => wouldChange(lifecycle, entity, event, moment));
  };

  /** Says whether it sent anything. What refuses just now is asked again at the next look. */
  const moveOn = (tenant: string, { entity: seen }: Remaining) =>
    "unreadable" in seen || nextEvent(seen, node.moment()) === undefined
      ? Effect.succeed(false)
      : Effect.isSuccess(
          gateway.transact({ tenant }, (unit) =>
            Effect.flatMap(unit.find(seen.kind as Kind, seen.id), (entity) => {
              const event = entity && nextEvent(entity, unit.moment);
              return event ? unit.send({ kind: seen.kind, id: seen.id, event }) : Effect.void;
            }),
          ),
        );

  return {
    settle: Effect.fnUntraced(function* (_, attempt) {
      const { tenant, isForced } = about(attempt);
      yield* run(writeSetting, { name: `gate/${closedGate(tenant)}`, value: true, wake: true });
      const remains = yield* remainsOf(tools, tenant, isForced);
      if (remains.length === 0) return { type: "done", hosts: yield* run(sql.hostsOf, { tenant }) } as const;
      // Tasks go first, so that no run's end can wake another.
      const { tasks = [], others = [] } = Object.groupBy(remains, ({ entity }) =>
        entity.kind === "task" ? "tasks" : "others",
      );
      const moved = new Set<Remaining>();
      for (const group of [tasks, others]) {
        const sent = yield* Effect.filter(group, (each) => moveOn(tenant, each), {
          concurrency: pacing.erasedAtOnceMax,
        });
        for (const each of sent) moved.add(each);
      }
      return pending(remains.map((each) => ({ ...each, isStuck: each.isStuck && !moved.has(each) })));
    }),

    wipe: (_, attempt) => Effect.as(wipeFiles(tools, about(attempt).tenant), { type: "done" } as const),

    purge: Effect.fnUntraced(function* (_, attempt) {
      const { tenant, isForced } = about(attempt);
      for (const { context } of (yield* run(readStanding, { tenants: [tenant] })).limits)
        yield* gateway.transact({ tenant }, (unit) => changeLimit(unit, context, noTerms));
      const before = node.now();
      // A host's transaction that was open all the while may have added something.
      const remains = yield* remainsOf(tools, tenant, isForced);
      if (remains.length > 0) return pending(remains);

      // A checkout that failed, or was pruned, may have left a clone on a machine that no row names.
      yield* wipeFiles(tools, tenant);
      const batch = { tenant, before, limit: pacing.pruneBatchMax as number };
      for (let count = batch.limit; count === batch.limit && attempt.isClaimed(); )
        count = yield* run(sql.deleteEntities, batch);
      const { usage: _usage, ...kept } = yield* run(sql.countRows, { tenant });
      const left = Object.entries(kept).map(([kind, count]) => ({ kind, count, isStuck: false }));
      if (left.length > 0) return { type: "pending", left } as const;
      for (const table of sql.sideTables)
        for (let count = batch.limit; count === batch.limit; ) count = yield* run(sql.deleteFrom(table), batch);

      yield* run(sql.letGoOfTheRest, { tenant });
      yield* streams.sweep;
      const count = yield* run(sql.countObjects, { tenant });
      if (count > 0)
        return { type: "pending", left: [{ kind: "objects in the host's store", count, isStuck: true }] } as const;
      yield* dropErasedCaches(tools);
      yield* run(writeSetting, { name: `gate/${closedGate(tenant)}`, value: null, wake: true });
      return { type: "done" } as const;
    }),
  };
}
