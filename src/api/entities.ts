import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { idleLookup } from "../actors/rows.ts";
import type { Reader } from "../actors/unit-of-work.ts";
import type { Fx } from "../errors.ts";
import { refusal } from "../errors.ts";
import { explain } from "../kinds/core/explain.ts";
import type { DefinedKind } from "../kinds/core/kind.ts";
import type { OwnKind } from "../kinds/core/own.ts";
import { OwnExplanation } from "../kinds/core/own.ts";
import { find } from "../kinds/core/read.ts";
import { summarizeAll } from "../kinds/core/summary.ts";
import type { Toolbox } from "../kinds/core/toolbox.ts";
import type { Explanation } from "../kinds/index.ts";
import { limits, pacing } from "../limits.ts";
import type { Lifecycle } from "../machines/core/lifecycle.ts";
import type { Kind } from "../machines/core/protocols.ts";
import { Id } from "../machines/core/text.ts";
import { eventLabel } from "../machines/core/timers.ts";
import { iso, parse } from "../scalars.ts";
import {
  countByStatus,
  listByLookup,
  listByPrefix,
  listByStatus,
  listByTask,
  listLongestStuck,
  listStuck,
  storedStatuses,
} from "../sql/lists.ts";
import { readJournal } from "../sql/reads.ts";
import { readSettings } from "../sql/settings.ts";
import type { CallOptions } from "../sql/transaction.ts";
import * as inputs from "./inputs.ts";
import type { ForAnyKind } from "./registry.ts";
import { forAnyKind, kindNamed, Registry } from "./registry.ts";
import type { JournalPage, Page, Status } from "./views.ts";

/** What can be asked of an entity of any kind. */
export interface Queries {
  /** Everything about one entity: its status, what it waits for, and what can be done about it. */
  readonly explain: {
    <K extends OwnKind>(
      target: { readonly kind: K; readonly id: string },
      options?: CallOptions,
    ): Fx<OwnExplanation<K>>;
    <K extends Kind>(target: { readonly kind: K; readonly id: string }, options?: CallOptions): Fx<Explanation<K>>;
  };
  /** A page of entities, the newest first. */
  readonly list: ForAnyKind<typeof inputs.List, Page>;
  /** A page of what has happened to an entity, the newest first. */
  readonly journal: ForAnyKind<typeof inputs.ReadJournal, JournalPage>;
  /** Counts by kind and status, and what is stuck or idle. */
  readonly status: (options?: CallOptions) => Fx<Status>;
}

export function checkStatuses({ name: kind, statuses: known }: Lifecycle, statuses: readonly string[]): Fx<void> {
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

/** An entity whose status an upgrade has renamed is stored under the old name until it next changes. */
function everyStatus(
  { name: kind, statuses, isOwn, format }: Lifecycle,
  { tenant, run }: Pick<Reader, "tenant" | "run">,
): Fx<readonly string[]> {
  if (!isOwn || format === 1) return Effect.succeed(statuses);
  return Effect.map(run(storedStatuses, { tenant, kind }), (stored) => [...new Set([...statuses, ...stored])]);
}

const list = Effect.fnUntraced(function* (
  lifecycle: Lifecycle,
  input: typeof inputs.List.Type,
  { tenant, run, lifecycles }: Reader,
) {
  const { kind, status, taskId: task, prefix, stuck = false, cursor, limit = 50 } = input;
  const statuses = status === undefined ? yield* everyStatus(lifecycle, { tenant, run }) : [status];
  if (status !== undefined) yield* checkStatuses(lifecycle, statuses);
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
    items: summarizeAll(lifecycles, rows.slice(0, limit), circumstances),
    nextCursor: last ? Buffer.from(JSON.stringify({ created: last.created, id: last.id })).toString("base64url") : null,
  };
});

const journal = Effect.fnUntraced(function* (input: typeof inputs.ReadJournal.Type, { tenant, run, load }: Reader) {
  const { kind, id, before = null, limit = 100 } = input;
  const rows = yield* run(readJournal, { tenant, kind, id, before, limit: limit + 1 });
  if (rows.length === 0 && (yield* load([{ tenant, kind, id }])).length === 0) {
    return yield* refusal("not_found", `there is no ${kind} ${id}`);
  }
  const items = rows.slice(0, limit).map(({ version, at, state, event: { type, ...detail } }) => ({
    version,
    at: iso(at),
    state,
    detail,
    event: eventLabel(type),
  }));
  const last = rows.length > limit ? items.at(-1) : undefined;
  return { items, nextBefore: last?.version ?? null };
});

export function makeQueries({ gateway: { query, reader }, node }: Toolbox, registry: Registry["Service"]): Queries {
  const { lifecycles } = node;
  const kinds = Object.keys(registry);
  const about = <S extends Schema.Codec<{ kind: Kind }, unknown>, A>(
    schema: S,
    body: (kind: DefinedKind, input: S["Type"], from: Reader) => Fx<A>,
  ) =>
    forAnyKind(
      query(schema, (input, from) =>
        Effect.flatMap(kindNamed(registry, input.kind), (kind) => body(kind, input, from)),
      ),
    );

  return {
    explain: about(inputs.Target, ({ view }, target, from) =>
      Effect.flatMap(find(from, target), (found) => explain(from, view, found)),
    ) as Queries["explain"],
    list: about(inputs.List, ({ lifecycle }, input, from) => list(lifecycle, input, from)),
    journal: about(inputs.ReadJournal, (_, input, from) => journal(input, from)),

    status: Effect.fnUntraced(function* (options) {
      const { tenant, run } = yield* reader(options);
      const groups = [];
      for (const lifecycle of Object.values(lifecycles))
        for (const status of yield* everyStatus(lifecycle, { tenant, run }))
          groups.push({ kind: lifecycle.name, status });
      const counts: Record<string, Record<string, number>> = Object.fromEntries(kinds.map((kind) => [kind, {}]));
      for (const { kind, status, count } of yield* run(countByStatus, { tenant, groups, limit: limits.countMax })) {
        if (count > 0) counts[kind] = { ...counts[kind], [status]: count };
      }
      const troubled = yield* run(listLongestStuck, { tenant, overdueMs, limit: limits.stuckShownMax + 1 });
      const idle = yield* run(listByLookup, { tenant, kinds, key: idleLookup, limit: limits.idleShownMax });
      const { restoring = false } = yield* run(readSettings, null);
      return {
        now: iso(troubled.now),
        counts,
        countLimit: limits.countMax,
        stuck: summarizeAll(lifecycles, troubled.rows.slice(0, limits.stuckShownMax), troubled),
        moreStuck: troubled.rows.length > limits.stuckShownMax,
        idle: summarizeAll(lifecycles, idle.rows, idle).filter(({ wait }) => wait?.idle),
        restoring,
        drained: node.drained,
      };
    }),
  };
}
