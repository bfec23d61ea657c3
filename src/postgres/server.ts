import { once } from "node:events";
import { closeSync, openSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { limits } from "../limits.ts";
import type { ProcessIdentity } from "../machines/run/runner.ts";
import { endProcesses, findProcesses, signal } from "../process/end.ts";
import { orNull } from "../process/errors.ts";
import { identify, liveness } from "../process/identity.ts";
import { openWitness } from "../process/sockets.ts";
import { spawnAs } from "./account.ts";
import { type Cluster, dataOf, pidFileOf, readPidFile } from "./cluster.ts";
import { complaint, EmbeddedPostgresError } from "./error.ts";
import { answers, shortPrefix } from "./ownership.ts";

/** `fast` rolls back and checkpoints. `immediate` is a crash, from which the next start recovers. */
export type ShutdownMode = "fast" | "immediate";

/** Parameters of postgresql.conf. */
export type Settings = Readonly<Record<string, string | number | boolean>>;

/** The name of a server's socket in its directory. */
export const socketName = ".s.PGSQL.5432";

/** The server that we last started. The inode keeps a copy of the directory from claiming the original's server. */
interface ServerRecord {
  readonly inode: string;
  readonly process: ProcessIdentity;
}

const recordOf = (directory: string): string => join(directory, "server.json");
/** The server and every backend inherit this socket, so it shows them to an owner in any container. */
const witnessOf = (directory: string): string => join(directory, "server.sock");
const inodeOf = (directory: string): string => String(statSync(directory, { bigint: true }).ino);

/** Starts the server, and returns once it accepts connections. */
export async function startServer(
  cluster: Cluster,
  socketDirectory: string,
  given: Settings,
): Promise<ProcessIdentity> {
  const { directory } = cluster;
  const settings = {
    fsync: "on",
    // The role shares its name with our schema, where a host's own tables would otherwise be made.
    search_path: "public",
    ...given,
    listen_addresses: "",
    port: 5432,
    unix_socket_directories: `"${socketDirectory.replaceAll('"', '""')}"`,
    unix_socket_permissions: "0700",
  };
  const options = Object.entries(settings).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
  const command = [join(cluster.binaries.directory, "postgres"), "-D", dataOf(directory), ...options];
  // Whoever has the pids in these files by now, it is not our server.
  rmSync(pidFileOf(directory), { force: true });
  rmSync(join(socketDirectory, `${socketName}.lock`), { force: true });

  const logPath = join(directory, "postgres.log");
  orNull(() => renameSync(logPath, `${logPath}.previous`));
  const witness = await openWitness(witnessOf(directory));
  const log = openSync(logPath, "a", 0o600);
  const child = spawnAs(cluster.account, command, ["ignore", log, log, witness.descriptor]);
  witness.close();
  closeSync(log);
  child.unref();
  const server = child.pid === undefined ? null : identify(child.pid);
  if (server) {
    try {
      writeFileSync(recordOf(directory), JSON.stringify({ inode: inodeOf(directory), process: server }));
    } catch (error) {
      // No later owner could stop a server that is not on record.
      await stopServer(server, "immediate");
      throw error;
    }
    const isReady = (): boolean => readPidFile(directory)?.ready === true;
    await until(() => isReady() || liveness(server) === "dead");
    if (isReady()) return server;
    await stopServer(server, "immediate");
  } else await once(child, "spawn");
  throw new EmbeddedPostgresError(
    `Postgres did not start (${complaint(readFileSync(logPath, "utf8"))}); see ${logPath}, correct that and start again.`,
  );
}

/** Returns once the server and all of its backends have exited. */
export async function stopServer(server: ProcessIdentity, mode: ShutdownMode): Promise<void> {
  const known = findProcesses({ known: [server] });
  for (const member of known) signal(member, "SIGCONT");
  signal(server, mode === "fast" ? "SIGINT" : "SIGQUIT");
  await until(() => liveness(server) !== "alive");
  await endProcesses({ known }, { graceMs: 0 });
}

/** Shuts down the server that a killed owner left running. It is restarted, not adopted: settings may have changed. */
export async function stopOrphan(directory: string): Promise<void> {
  const left = readPidFile(directory);
  const record = orNull(() => JSON.parse(readFileSync(recordOf(directory), "utf8")) as ServerRecord);
  if (record?.inode === inodeOf(directory)) await stopServer(record.process, "fast");
  // The pid file of a copy names the original's socket. So may that of a directory that is mounted at another path.
  const named = left?.data === dataOf(directory) ? left.socketDirectory : null;
  if (await isInUse(directory, named)) {
    const where = record && liveness(record.process) === "unknown" ? " of another container" : "";
    const who = left ? ` (process ${left.pid}${where})` : "";
    throw new EmbeddedPostgresError(
      `A Postgres that was started elsewhere${who} is using ${dataOf(directory)}; stop it, or use another data directory.`,
    );
  }
  if (named?.replace(/\w{6}$/, "") === shortPrefix) rmSync(named, { recursive: true, force: true });
}

async function isInUse(directory: string, namedSocketDirectory: string | null): Promise<boolean> {
  for (const place of [namedSocketDirectory, join(directory, "socket")]) {
    if (place !== null && (await answers(join(place, socketName)))) return true;
  }
  // The backends of a server that was killed take a moment to follow it.
  const giveUpAt = performance.now() + limits.killWaitMsMax;
  while (await answers(witnessOf(directory))) {
    if (performance.now() > giveUpAt) return true;
    await sleep(100);
  }
  return false;
}

async function until(holds: () => boolean): Promise<void> {
  const deadline = performance.now() + limits.postgresWaitMsMax;
  while (!holds() && performance.now() < deadline) await sleep(10);
}
