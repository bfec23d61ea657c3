// What the package exports of the launcher. Restarts and unclean shutdowns are for our own use.
import * as launcher from "./index.ts";

/** A private Postgres, reachable only through a Unix socket. */
export interface EmbeddedPostgres extends AsyncDisposable {
  readonly url: string;
  /** Shuts it down cleanly, and frees the directory for another owner. Safe to repeat. */
  stop(): Promise<void>;
}

/** Starts a real Postgres on the data in a directory, making that first if need be. Fails with `EmbeddedPostgresError`. */
export async function startPostgres(options: launcher.PostgresOptions): Promise<EmbeddedPostgres> {
  const postgres = await launcher.startPostgres(options);
  const stop = (): Promise<void> => postgres.stop();
  return { url: postgres.url, stop, [Symbol.asyncDispose]: stop };
}
