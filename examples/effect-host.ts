// An Effect host: Moorline is a layer, its commands join the host's transaction, and its errors are typed.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import * as PgClient from "@effect/sql-pg/PgClient";
import * as Console from "effect/Console";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Redacted from "effect/Redacted";
import { fromEffectSql, Moorline, startPostgres } from "moorline/effect";

const Services = Layer.unwrap(
  Effect.gen(function* () {
    const { url } = yield* Effect.acquireRelease(
      Effect.promise(() => startPostgres({ directory: ".moorline/postgres" })),
      (postgres) => Effect.promise(() => postgres.stop()),
    );
    return Layer.merge(Moorline.layer({ databaseUrl: url }), PgClient.layer({ url: Redacted.make(url) }));
  }),
);

/** Saves an answer and ends its run, or does neither. */
const answer = Effect.fn(function* (runId: string, text: string) {
  const sql = yield* PgClient.PgClient;
  const moorline = yield* Moorline;
  yield* Effect.gen(function* () {
    yield* sql`insert into answers values (${runId}, ${text})`;
    const transaction = yield* fromEffectSql(sql);
    yield* moorline.runs.complete({ runId, verdict: "done", output: text }, { transaction });
  }).pipe(sql.withTransaction);
});

const program = Effect.gen(function* () {
  const sql = yield* PgClient.PgClient;
  const moorline = yield* Moorline;
  yield* sql`create table if not exists answers (run text, text text)`;

  const { runId } = yield* moorline.runs.start({ taskId: randomUUID() });
  yield* answer(runId, "42");
  // A run has one result, so this is refused, and its row is rolled back.
  const second = yield* answer(runId, "43").pipe(Effect.catchTag("MoorlineError", ({ code }) => Effect.succeed(code)));
  assert.equal(second, "conflict");
  assert.deepEqual(
    (yield* sql`select text from answers where run = ${runId}`).map(({ text }) => text),
    ["42"],
  );

  const run = yield* moorline.waitFor({ kind: "run", id: runId, status: "succeeded" });
  yield* Console.log(`The run ${run.status}, with its first answer`);
});

await program.pipe(Effect.provide(Services), Effect.runPromise);
