import { text } from "node:stream/consumers";
import * as Effect from "effect/Effect";
import { expect, test } from "vitest";
import { makeStreams, type Streams } from "../../src/kinds/core/streams.ts";
import { makeShelf, type Shelf } from "../../src/sandbox/checkouts/shelf.ts";
import { runner } from "../../src/sql/database.ts";
import { query } from "../support/query.ts";
import { site } from "./site.ts";

/** Streams in Postgres, as any node has them. */
function streamsIn(databaseUrl: string): Streams {
  const run = runner("moorline", (sql, json) =>
    Effect.tryPromise({ try: () => query(databaseUrl, sql, [json]), catch: (error) => error }),
  );
  return makeStreams({ config: {}, database: { run } } as Parameters<typeof makeStreams>[0]);
}

test("whenever a stalled node vouches, while its successor begins an export, a whole export is left", async () => {
  const streams = streamsIn((await site()).databaseUrl);
  const stalled = makeShelf(streams);
  const left: string[] = [];
  for (let moment = 0, steps = 0; moment <= steps; moment++) {
    const of = { tenant: "t", workspace: `w${moment}` };
    const write = async (shelf: Shelf, epoch: number, words: string) => {
      const blob = await shelf.write(of, epoch, ReadableStream.from([Buffer.from(words)]));
      return { blob, bytes: words.length, digest: "digest", head: "head", branch: null, baseCommit: "base" };
    };
    await stalled.vouch(of, await write(stalled, 1, "old"));
    const late = await write(stalled, 2, "late");

    steps = 0;
    const mayVouch = Effect.promise(async () => steps++ === moment && stalled.vouch(of, late).catch(() => {}));
    const successor = makeShelf({
      ...streams,
      append: (...given) => Effect.andThen(mayVouch, streams.append(...given)),
      drop: (...given) => Effect.andThen(mayVouch, streams.drop(...given)),
    });
    const next = await write(successor, 3, "next");
    left.push(await text(stalled.read(of, (await stalled.latest(of))?.blob ?? "")));

    await stalled.vouch(of, next);
    const names = await Effect.runPromise(streams.names({ tenant: "t", kind: "workspace", id: of.workspace }));
    expect(names).toEqual([next.blob, `${next.blob}.saved`]);
  }
  expect(new Set(left)).toEqual(new Set(["late", "old"]));
});

test("a removal that arrives late spares an export that was made since", async () => {
  const shelf = makeShelf(streamsIn((await site()).databaseUrl));
  const of = { tenant: "t", workspace: "w" };
  const save = async (epoch: number) => {
    const blob = await shelf.write(of, epoch, ReadableStream.from([Buffer.from("work")]));
    await shelf.vouch(of, { blob, bytes: 4, digest: "digest", head: "head", branch: null, baseCommit: "base" });
    return blob;
  };
  await save(1);
  const clear = await shelf.toClear(of);
  await clear();
  expect(await shelf.latest(of)).toBeNull();
  const blob = await save(2);
  await clear();
  expect(await text(shelf.read(of, blob))).toBe("work");
});
