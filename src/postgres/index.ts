import { mkdir, realpath, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { limits } from "../limits.ts";
import { signal } from "../process/end.ts";
import { chooseAccount, provideDirectory } from "./account.ts";
import { findBinaries } from "./binaries.ts";
import { type Cluster, dataOf, dataVersion, initialize } from "./cluster.ts";
import { EmbeddedPostgresError } from "./error.ts";
import { shortDirectory, takeOwnership } from "./ownership.ts";
import { type Settings, type ShutdownMode, socketName, startServer, stopOrphan, stopServer } from "./server.ts";
import { embeddedUrl } from "./url.ts";

export { EmbeddedPostgresError };

/** Where and how to run the embedded Postgres. */
export interface PostgresOptions {
  /** A directory of its own, made if it is missing. */
  readonly directory: string;
  /** Parameters of postgresql.conf. Those that say where it listens cannot be changed. */
  readonly settings?: Settings;
}

/** A private Postgres, reachable only through a Unix socket. */
export interface EmbeddedPostgres extends AsyncDisposable {
  readonly url: string;
  readonly socketDirectory: string;
  /** Shuts it down, cleanly by default, and frees the directory for another owner. Safe to repeat. */
  stop(mode?: ShutdownMode): Promise<void>;
  /** Stops and starts it, at the same URL. */
  restart(mode: ShutdownMode): Promise<void>;
}

/** Starts a real Postgres on the data in a directory, making that first if need be. Fails with `EmbeddedPostgresError`. */
export async function startPostgres({ directory: given, settings = {} }: PostgresOptions): Promise<EmbeddedPostgres> {
  const undo: Array<() => unknown> = [];
  const unwind = async (): Promise<void> => {
    for (const step of undo.splice(0).reverse()) await step();
  };
  try {
    const directory = await makeDirectory(resolve(given));
    undo.push(await takeOwnership(directory));
    await stopOrphan(directory);
    const cluster = await prepareCluster(directory);
    const socketDirectory = await placeSocket(directory);
    undo.push(() => rm(socketDirectory, { recursive: true, force: true }));
    provideDirectory(cluster.account, socketDirectory);

    let server = await startServer(cluster, socketDirectory, settings);
    const onExit = (): void => signal(server, "SIGINT");
    process.once("exit", onExit);
    undo.push(() => process.off("exit", onExit));

    const inTurn = oneAtATime();
    const stop = (mode: ShutdownMode = "fast"): Promise<void> => inTurn(() => stopServer(server, mode).then(unwind));
    const restart = (mode: ShutdownMode): Promise<void> =>
      inTurn(async () => {
        if (undo.length === 0) throw new EmbeddedPostgresError("This Postgres was stopped; start a new one instead.");
        await stopServer(server, mode);
        server = await startServer(cluster, socketDirectory, settings);
      });
    const url = embeddedUrl(socketDirectory);
    return { url, socketDirectory, stop, restart, [Symbol.asyncDispose]: () => stop() };
  } catch (cause) {
    await unwind();
    if (cause instanceof EmbeddedPostgresError || !(cause instanceof Error)) throw cause;
    throw new EmbeddedPostgresError(
      `Postgres cannot use ${given} (${cause.message}); correct that, or use another data directory.`,
      { cause },
    );
  }
}

async function makeDirectory(path: string): Promise<string> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  // Under root, Postgres is another user and must pass through. All that lies inside is private.
  await mkdir(path, { recursive: true, mode: 0o711 });
  return realpath(path);
}

async function prepareCluster(directory: string): Promise<Cluster> {
  const version = dataVersion(directory);
  const binaries = await findBinaries(version);
  const account = await chooseAccount([directory, join(binaries.directory, "postgres")]);
  const cluster = { directory, binaries, account };
  if (version === null) await initialize(cluster);
  else provideDirectory(account, dataOf(directory));
  return cluster;
}

async function placeSocket(directory: string): Promise<string> {
  const beside = join(directory, "socket");
  const fits = Buffer.byteLength(join(beside, socketName)) <= limits.socketPathBytesMax;
  // Clients disagree on how other characters are escaped in a URL's host.
  return fits && /^[\w./-]+$/.test(beside) ? beside : shortDirectory();
}

function oneAtATime(): (step: () => Promise<void>) => Promise<void> {
  let last = Promise.resolve();
  return (step) => {
    last = last.then(step, step);
    return last;
  };
}
