import { randomUUID } from "node:crypto";
import * as Effect from "effect/Effect";
import { type Fx, refusal } from "../../errors.ts";
import { storeLimits } from "../../limits.ts";
import { derivedId } from "../../machines/core/digest.ts";
import * as sql from "../../sql/chunks.ts";
import { sqlStateOf, uniqueViolationState } from "../../sql/failure.ts";
import type { Key } from "../../sql/statement.ts";
import type { Store } from "../../store.ts";
import { callHook } from "./hook.ts";
import type { Toolbox } from "./toolbox.ts";

export interface Addition {
  readonly name: string;
  /** Where the stream was seen to end. */
  readonly start: number;
  readonly bytes: Uint8Array;
}

/** Byte streams that belong to an entity, which every node can reach. They only grow, and go when it is pruned. */
export interface Streams {
  /** In order. */
  readonly names: (owner: Key) => Fx<string[]>;
  readonly ends: (owner: Key, names: readonly string[]) => Fx<number[]>;
  /** Adds all or none. False if one of the streams has grown since it was seen. */
  readonly append: (owner: Key, additions: readonly Addition[]) => Fx<boolean>;
  /** Fewer than `bytesMax` only at the stream's end. */
  readonly read: (owner: Key, name: string, offset: number, bytesMax: number) => Fx<Buffer>;
  readonly drop: (owner: Key, which?: sql.StreamChoice) => Fx<void>;
  /** Deletes the objects in the host's store that nothing names. What fails is left for the next time. */
  readonly sweep: Fx<void>;
}

function pieces({ name, start, bytes }: Addition): Addition[] {
  const size = storeLimits.chunkBytesMax;
  return Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) => ({
    name,
    start: start + index * size,
    bytes: bytes.subarray(index * size, (index + 1) * size),
  }));
}

export function makeStreams(tools: Pick<Toolbox, "config" | "database" | "node">): Streams {
  const { store } = tools.config;
  const { run } = tools.database;

  const inStore = <A>(
    tenant: string,
    key: string,
    use: (store: Store, call: Parameters<Store["get"]>[1]) => PromiseLike<A>,
  ) =>
    store === undefined
      ? Effect.fail(
          refusal(
            "unavailable",
            "those bytes are in the host's store, and this process was not given the option store",
          ),
        )
      : Effect.mapError(callHook(tools, "store", use, store, { tenant, deliveryId: key }), () =>
          refusal("unavailable", "the host's store failed"),
        );

  const chunksOf = Effect.fnUntraced(function* ({ tenant }: Key, parts: readonly Addition[]) {
    const place = ({ name, start, bytes }: Addition) => ({ name, start, length: bytes.length, body: null, key: null });
    if (store === undefined)
      return parts.map((part) => ({ ...place(part), body: Buffer.from(part.bytes).toString("base64") }));
    const keyed = parts.map((part) => ({ part, key: `${derivedId("tenant", tenant)}/${randomUUID()}` }));
    yield* run(sql.expectObjects, { tenant, keys: keyed.map(({ key }) => key), withinMs: storeLimits.looseMs });
    for (const { part, key } of keyed) yield* inStore(tenant, key, (to, call) => to.put(key, part.bytes, call));
    return keyed.map(({ part, key }) => ({ ...place(part), key }));
  });

  const bytesOf = ({ tenant }: Key, { body, key, length }: sql.Chunk): Fx<Uint8Array> =>
    key === null
      ? Effect.succeed(Buffer.from(body ?? "", "base64"))
      : inStore(tenant, key, async (from, call) => {
          const bytes = await from.get(key, call);
          if (bytes.length !== length)
            throw new Error(`it gave ${bytes.length} bytes for ${key}, which was put with ${length}`);
          return bytes;
        });

  const sweep = Effect.gen(function* () {
    while (store !== undefined) {
      const due = yield* run(sql.dueObjects, { limit: storeLimits.sweepBatchMax });
      const deleted = yield* Effect.filter(due, ({ key, tenant }) =>
        Effect.isSuccess(inStore(tenant, key, (from, call) => from.delete(key, call))),
      );
      if (deleted.length > 0) yield* run(sql.forgetObjects, { keys: deleted.map(({ key }) => key) });
      if (deleted.length < storeLimits.sweepBatchMax) return;
    }
  });

  return {
    names: (owner) => run(sql.streamNames, owner),
    ends: (owner, names) => run(sql.streamEnds, { ...owner, names }),
    append: (owner, additions) =>
      chunksOf(owner, additions.flatMap(pieces)).pipe(
        Effect.flatMap((chunks) => run(sql.addChunks, { ...owner, chunks })),
        Effect.as(true),
        Effect.catchIf(
          ({ cause }) => sqlStateOf(cause) === uniqueViolationState,
          () => Effect.succeed(false),
        ),
      ),
    read: Effect.fnUntraced(function* (owner, name, offset, bytesMax) {
      const [parts, to, limit] = [[] as Uint8Array[], offset + bytesMax, storeLimits.chunksReadMax];
      for (let from = offset, found: number = limit; found === limit && from < to; ) {
        const chunks = yield* run(sql.readChunks, { ...owner, name, from, to, limit });
        for (const chunk of chunks) {
          parts.push((yield* bytesOf(owner, chunk)).subarray(from - chunk.start, to - chunk.start));
          from = chunk.start + chunk.length;
        }
        found = chunks.length;
      }
      return Buffer.concat(parts);
    }),
    drop: (owner, which) => Effect.andThen(run(sql.dropStreams, { ...owner, ...which }), sweep),
    sweep,
  };
}
