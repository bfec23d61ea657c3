import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Toolbox } from "../actors/handlers/handler.ts";
import { refusal } from "../errors.ts";
import { limits, pacing } from "../limits.ts";
import { type Kind, kinds } from "../machines/core/entity.ts";
import { Id } from "../machines/core/text.ts";
import { lifecycles } from "../machines/lifecycles.ts";
import {
  countByStatus,
  listByPrefix,
  listByStatus,
  listByTask,
  listIdle,
  listLongestStuck,
  listStuck,
} from "../sql/lists.ts";
import { readEntities, readJournal } from "../sql/reads.ts";
import { readSettings } from "../sql/settings.ts";
import { explain } from "./explain.ts";
import type { Fx, Gateway, Operation, Reader } from "./gateway.ts";
import * as inputs from "./inputs.ts";
import { iso, parse } from "./scalars.ts";
import { summarize } from "./summary.ts";
import type { CallOptions } from "./transaction.ts";
import type { Explanation, JournalPage, Page, Status } from "./views.ts";

/** What can be asked of an entity of any kind. */
export interface Queries {
  /** Everything about one entity: its status, what it waits for, and what can be done about it. */
  readonly explain: <K extends Kind>(
    target: { readonly kind: K; readonly id: string },
    options?: CallOptions,
  ) => Fx<Explanation<K>>;
  /** A page of entities, the newest first. */
  readonly list: Operation<typeof inputs.List, Page>;
  /** A page of what has happened to an entity, the newest first. */
  readonly journal: Operation<typeof inputs.ReadJournal, JournalPage>;
  /** Counts by kind and status, and what is stuck or idle. */
  readonly status: (options?: CallOptions) => Fx<Status>;
}

export function checkStatuses(kind: Kind, statuses: readonly string[]): Fx<void> {
  const known = lifecycles[kind].statuses;
  const unknown = statuses.find((status) => !known.includes(status));
  return unknown === undefined
    ? Effect.void
    : Effect.fail(refusal("invalid_input", `status: a ${kind} is never ${unknown}; it is ${known.join(", ")}`));
}

const Cursor = Schema.Struct({
  cursor: Schema.StringFromBase64Url.pipe(
    Schema.decodeTo(Schema.fromJsonString(Schema.Struct({ created: Schema.Int, id: Id }))),
  ),
});

const { overdueMs } = pacing;

const list = Effect.fnUntraced(function* (input: typeof inputs.List.Type, { tenant, run }: Reader) {
  const { kind, status, taskId: task, prefix, stuck = false, cursor, limit = 50 } = input;
  const statuses = status === undefined ? lifecycles[kind].statuses : [status];
  yield* checkStatuses(kind, statuses);
  if ([task !== undefined, prefix !== undefined, stuck].filter(Boolean).length > 1)
    return yield* refusal("invalid_input", "give only one of taskId, prefix and stuck");
  const after = cursor === undefined ? null : (yield* parse(Cursor, { cursor })).cursor;
  const page = { tenant, kind, statuses, after, limit: limit + 1 };
  const { rows, ...circumstances } = yield* task !== undefined
    ? run(listByTask, { ...page, task })
    : prefix !== undefined
      ? run(listByPrefix, { ...page, prefix })
      : stuck
        ? run(listStuck, { ...page, overdueMs })
        : run(listByStatus, page);
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    items: rows.slice(0, limit).map((row) => summarize(row, circumstances)),
    nextCursor: last ? Buffer.from(JSON.stringify({ created: last.created, id: last.id })).toString("base64url") : null,
  };
});

const journal = Effect.fnUntraced(function* (input: typeof inputs.ReadJournal.Type, { tenant, run }: Reader) {
  const { kind, id, before = null, limit = 100 } = input;
  const rows = yield* run(readJournal, { tenant, kind, id, before, limit: limit + 1 });
  if (rows.length === 0 && (yield* run(readEntities, { tenant, refs: [{ kind, id }] })).rows.length === 0) {
    return yield* refusal("not_found", `there is no ${kind} ${id}`);
  }
  const items = rows.slice(0, limit).map(({ version, at, state, event: { type, ...detail } }) => ({
    version,
    at: iso(at),
    state,
    detail,
    event: type.replace(/^xstate\.after\.(\w+).*/, "after $1"),
  }));
  const last = rows.length > limit ? items.at(-1) : undefined;
  return { items, nextBefore: last?.version ?? null };
});

const groups = kinds.flatMap((kind) => lifecycles[kind].statuses.map((status) => ({ kind, status })));

export function makeQueries({ query, reader }: Gateway, { node }: Toolbox): Queries {
  return {
    explain: query(inputs.Target, (target, from) => explain(from, target)) as Queries["explain"],
    list: query(inputs.List, list),
    journal: query(inputs.ReadJournal, journal),

    status: Effect.fnUntraced(function* (options) {
      const { tenant, run } = yield* reader(options);
      const counts: Record<string, Record<string, number>> = Object.fromEntries(kinds.map((kind) => [kind, {}]));
      for (const { kind, status, count } of yield* run(countByStatus, { tenant, groups, limit: limits.countMax })) {
        if (count > 0) counts[kind] = { ...counts[kind], [status]: count };
      }
      const troubled = yield* run(listLongestStuck, { tenant, overdueMs, limit: limits.stuckShownMax + 1 });
      const idle = yield* run(listIdle, { tenant, among: limits.countMax, limit: limits.idleShownMax });
      const { restoring = false } = yield* run(readSettings, null);
      return {
        now: iso(troubled.now),
        counts,
        countLimit: limits.countMax,
        stuck: troubled.rows.slice(0, limits.stuckShownMax).map((row) => summarize(row, troubled)),
        moreStuck: troubled.rows.length > limits.stuckShownMax,
        idle: idle.rows.map((row) => summarize(row, idle)),
        restoring,
        drained: node.drained,
      };
    }),
  };
}
