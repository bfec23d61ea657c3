import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Operation } from "../actors/gateway.ts";
import type { Reader } from "../actors/unit-of-work.ts";
import type { Fx } from "../errors.ts";
import { refusal } from "../errors.ts";
import { explain } from "../kinds/core/explain.ts";
import { itemsOf, listedIn } from "../kinds/core/items.ts";
import type { DefinedKind } from "../kinds/core/kind.ts";
import type { OwnKind } from "../kinds/core/own.ts";
import { OwnExplanation } from "../kinds/core/own.ts";
import { find } from "../kinds/core/read.ts";
import type { Stakes } from "../kinds/core/stakes.ts";
import type { Toolbox } from "../kinds/core/toolbox.ts";
import type { Explanation } from "../kinds/index.ts";
import { limits, pacing } from "../limits.ts";
import type { Lifecycle } from "../machines/core/lifecycle.ts";
import type { Kind } from "../machines/core/protocols.ts";
import { Id } from "../machines/core/text.ts";
import { eventLabel } from "../machines/core/timers.ts";
import { iso, parse } from "../scalars.ts";
import { listByPrefix, listByStatus, listByTask, listMatching, listStuck } from "../sql/lists.ts";
import { readJournal } from "../sql/reads.ts";
import type { CallOptions } from "../sql/transaction.ts";
import * as inputs from "./inputs.ts";
import type { ForAnyKind } from "./registry.ts";
import { forAnyKind, kindNamed, Registry } from "./registry.ts";
import { stakesOf } from "./stakes.ts";
import { everyStatus, statusOf } from "./status.ts";
import type { JournalPage, Matches, Page, Status } from "./views.ts";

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
  /** The entities, of any kind, whose ids are or begin with a text. Exact matches come first. */
  readonly search: Operation<typeof inputs.Search, Matches>;
  /** What `discard` would lose, by a fresh look that changes nothing. */
  readonly stakes: ForAnyKind<typeof inputs.Target, Stakes>;
  /** A page of what has happened to an entity, the newest first. */
  readonly journal: ForAnyKind<typeof inputs.ReadJournal, JournalPage>;
  /** Counts by kind and status, and what is stuck, is idle or waits for approval. */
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

const list = Effect.fnUntraced(function* (kind: DefinedKind, input: typeof inputs.List.Type, reader: Reader) {
  const { tenant, run } = reader;
  const { lifecycle, name } = kind;
  const { status, taskId: task, prefix, stuck = false, cursor, limit = 50 } = input;
  const statuses = status === undefined ? yield* everyStatus(lifecycle, { tenant, run }) : [status];
  if (status !== undefined) yield* checkStatuses(lifecycle, statuses);
  if ([task !== undefined, prefix !== undefined, stuck].filter(Boolean).length > 1)
    return yield* refusal("invalid_input", "give only one of taskId, prefix and stuck");
  const after = cursor === undefined ? null : (yield* parse(Cursor, { cursor })).cursor;
  const page = { tenant, kind: name, statuses, after, limit: limit + 1 };
  const found = yield* task !== undefined
    ? run(listByTask, { ...page, task })
    : prefix !== undefined
      ? run(listByPrefix, { ...page, prefix })
      : stuck
        ? run(listStuck, { ...page, overdueMs })
        : run(listByStatus, page);
  const last = found.rows.length > limit ? found.rows[limit - 1] : undefined;
  return {
    items: yield* itemsOf({ [name]: kind }, reader, listedIn(reader, found, limit)),
    nextCursor: last ? Buffer.from(JSON.stringify({ created: last.created, id: last.id })).toString("base64url") : null,
  };
});

const search = Effect.fnUntraced(function* (
  registry: Registry["Service"],
  { text }: typeof inputs.Search.Type,
  reader: Reader,
) {
  const most = limits.matchesShownMax;
  const found = yield* reader.run(listMatching, {
    tenant: reader.tenant,
    kinds: Object.keys(registry),
    text,
    limit: most + 1,
  });
  return { items: yield* itemsOf(registry, reader, listedIn(reader, found, most)), more: found.rows.length > most };
});

const journal = Effect.fnUntraced(function* (
  { view }: DefinedKind,
  input: typeof inputs.ReadJournal.Type,
  { tenant, run, load }: Reader,
) {
  const { kind, id, before = null, limit = 100 } = input;
  const rows = yield* run(readJournal, { tenant, kind, id, before, limit: limit + 1 });
  if (rows.length === 0 && (yield* load([{ tenant, kind, id }])).length === 0) {
    return yield* refusal("not_found", `there is no ${kind} ${id}`);
  }
  const items = rows.slice(0, limit).map(({ version, at, state, event: { type, ...detail } }) => {
    const problem = view.problemIn?.(detail);
    return { version, at: iso(at), state, detail, event: eventLabel(type), ...(problem && { problem }) };
  });
  const last = rows.length > limit ? items.at(-1) : undefined;
  return { items, nextBefore: last?.version ?? null };
});

export function makeQueries(tools: Toolbox, registry: Registry["Service"]): Queries {
  const { query, reader } = tools.gateway;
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
    list: about(inputs.List, list),
    journal: about(inputs.ReadJournal, journal),
    search: query(inputs.Search, (input, from) => search(registry, input, from)),
    stakes: about(inputs.Target, (kind, target, from) => stakesOf(tools, kind, target, from)),
    status: (options) => Effect.flatMap(reader(options), (from) => statusOf(registry, tools.node, from)),
  };
}
