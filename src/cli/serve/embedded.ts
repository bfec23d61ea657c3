import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { cliLimits } from "../../limits.ts";
import { readPidFile } from "../../postgres/cluster.ts";
import { type EmbeddedPostgres, startPostgres } from "../../postgres/index.ts";
import { answers } from "../../postgres/ownership.ts";
import { socketName } from "../../postgres/server.ts";
import { identify, liveness } from "../../process/identity.ts";
import { paths, writePrivate } from "../data-dir.ts";
import type { Failure } from "../failure.ts";
import { attempt } from "../invocation.ts";
import { withProgress } from "../terminal.ts";
import { occupy } from "./home.ts";

type Url = Effect.Effect<string, Failure, Scope.Scope>;

/** Postgres recovers from a backend's crash by itself, but nobody else would replace its main process. */
const keepAlive = Effect.fnUntraced(function* (postgres: EmbeddedPostgres, directory: string) {
  for (;;) {
    const pid = readPidFile(directory)?.pid;
    const server = pid === undefined ? null : identify(pid);
    do yield* Effect.sleep(cliLimits.postgresCheckMs);
    while (server !== null && liveness(server) !== "dead");
    yield* Effect.logWarning("the embedded Postgres has stopped; starting it again");
    yield* Effect.catch(
      attempt(() => postgres.restart("immediate")),
      ({ message }) => Effect.andThen(Effect.logError(message), Effect.sleep(cliLimits.postgresRetryMs)),
    );
  }
});

/** Runs the data directory's own Postgres for as long as the scope lasts. The caller occupies the directory. */
export const runEmbedded: (dataDir: string) => Url = Effect.fnUntraced(function* (dataDir) {
  const directory = paths.postgres(dataDir);
  const postgres = yield* Effect.acquireRelease(
    attempt(() => withProgress("Starting Postgres", startPostgres({ directory }))),
    (started) => Effect.promise(() => started.stop().then(() => rmSync(paths.postgresUrl(dataDir), { force: true }))),
  );
  writePrivate(paths.postgresUrl(dataDir), postgres.url);
  yield* Effect.forkScoped(keepAlive(postgres, directory));
  return postgres.url;
});

/** Joins the data directory's Postgres if that is up, and otherwise runs it. */
export const reachEmbedded: (dataDir: string) => Url = Effect.fnUntraced(function* (dataDir) {
  const server = existsSync(paths.postgresUrl(dataDir)) ? readPidFile(paths.postgres(dataDir)) : null;
  if (server !== null && (yield* attempt(() => answers(join(server.socketDirectory, socketName)))))
    return readFileSync(paths.postgresUrl(dataDir), "utf8").trim();
  yield* occupy(dataDir);
  return yield* runEmbedded(dataDir);
});
