import { randomBytes } from "node:crypto";
import { realpath } from "node:fs/promises";
import { hostname } from "node:os";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { shield } from "../../data-dir/barrier.ts";
import { makeDataDir } from "../../data-dir/index.ts";
import { EmbeddedPostgresError } from "../../postgres/error.ts";
import { takeOwnership } from "../../postgres/ownership.ts";
import { paths, readRecord, writePrivate } from "../data-dir.ts";
import { type Failure, failure, toFailure } from "../failure.ts";

const Identity = Schema.Struct({ host: Schema.NonEmptyString, token: Schema.NonEmptyString });

async function take(dataDir: string): Promise<() => Promise<void>> {
  await makeDataDir(dataDir);
  // For the database that `migrate` makes. A supervisor does this again, and reports what goes wrong.
  await shield(await realpath(dataDir)).catch(() => {});
  return takeOwnership(dataDir);
}

/** Makes the data directory if need be, and keeps every other supervisor out of it. */
export function occupy(dataDir: string): Effect.Effect<void, Failure, Scope.Scope> {
  const taken = Effect.tryPromise({
    try: () => take(dataDir),
    catch: (error) =>
      error instanceof EmbeddedPostgresError
        ? failure(error.message.replace("The database in", "the data directory"))
        : failure(`${dataDir} cannot be used (${toFailure(error).message}); choose another --data-dir`),
  });
  return Effect.asVoid(Effect.acquireRelease(taken, (release) => Effect.promise(release)));
}

/**
 * The directory's host name and token, made on first use. Local work is bound to that name, so it must not follow the
 * machine's, which changes with every container, and two directories on one machine must differ.
 */
export function identityOf(dataDir: string): typeof Identity.Type & { readonly used: boolean } {
  const path = paths.identity(dataDir);
  const stored = readRecord(path, Identity, 'it must be {"host", "token"}, with the host that its leases name');
  if (stored !== null) return { ...stored, used: true };
  const made = { host: `${hostname()}-${randomBytes(3).toString("hex")}`, token: randomBytes(32).toString("hex") };
  writePrivate(path, JSON.stringify(made));
  return { ...made, used: false };
}
