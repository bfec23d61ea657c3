import { once } from "node:events";
import { mkdtemp, rm, symlink } from "node:fs/promises";
import { Socket } from "node:net";
import { basename, dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { limits, runnerLimits } from "../../limits.ts";
import type { Runner } from "../../machines/run/runner.ts";
import { liveness } from "../../process/identity.ts";
import { RunnerGone } from "../runners.ts";
import { readText } from "../state/files.ts";
import { paths } from "../state/layout.ts";
import { type Calls, type Reply, type Request, readAll } from "../state/protocol.ts";

type Address = Pick<Runner, "directory" | "process">;
type Result<Method extends keyof Calls> = Awaited<ReturnType<Calls[Method]>>;

/** The runner answered, and will not do what was asked. */
class RunnerRefused extends Error {
  override readonly name = "RunnerRefused";
}

/** The longest that a runner takes to end its agent and exit. */
export const closingMs = runnerLimits.cancelMs + runnerLimits.graceMs + runnerLimits.drainMs + runnerLimits.exitMs;

/** Makes one call on a runner's socket. Throws `RunnerGone` only when its process is known to be dead. */
export async function call<Method extends keyof Calls>(
  runner: Address,
  method: Method,
  params: Request<Method>["params"],
  signal: AbortSignal,
): Promise<Result<Method>> {
  if (liveness(runner.process) === "unknown") throw new Error("The runner cannot be reached from this machine.");
  let reply: Reply<Result<Method>>;
  try {
    const request: Request<Method> = { token: readText(paths.token(runner.directory)) ?? "", method, params };
    reply = JSON.parse(await exchange(paths.socket(runner.directory, runner.process), request, signal));
  } catch (cause) {
    signal.throwIfAborted();
    if (await exits(runner, closingMs, signal)) throw new RunnerGone("The runner is gone.", { cause });
    throw new Error("The runner does not answer.", { cause });
  }
  if ("refused" in reply) throw new RunnerRefused(reply.refused);
  return reply.result;
}

/** Gives a runner `ms` to exit. */
export function exits(runner: Pick<Runner, "process">, ms: number, signal?: AbortSignal): Promise<boolean> {
  return soon(() => liveness(runner.process) === "dead", ms, signal);
}

/** Looks for up to `ms`, since nothing announces the exit of a process that is not our child. */
export async function soon(happened: () => boolean, ms: number, signal?: AbortSignal): Promise<boolean> {
  const giveUpAt = performance.now() + ms;
  for (let pauseMs = 2; !happened(); pauseMs = Math.min(2 * pauseMs, 100)) {
    if (performance.now() > giveUpAt) return false;
    await sleep(pauseMs, undefined, { signal });
  }
  return true;
}

async function exchange(path: string, request: Request, signal: AbortSignal): Promise<string> {
  signal.throwIfAborted();
  const socket = new Socket().on("error", () => {});
  // A frozen runner accepts a connection and never answers. Watching judges that by the run's own limit.
  if (request.method !== "watch" && request.method !== "hello") {
    socket.setTimeout(2 * runnerLimits.heartbeatMs, () => socket.destroy(new Error("The call timed out.")));
  }
  const abort = () => socket.destroy(new Error("The call was aborted."));
  signal.addEventListener("abort", abort);
  try {
    await withShortPath(path, (short) => once(socket.connect(short), "connect", { signal }));
    signal.throwIfAborted();
    socket.end(JSON.stringify(request));
    return String(await readAll(socket, runnerLimits.controlBytesMax));
  } finally {
    signal.removeEventListener("abort", abort);
    socket.destroy();
  }
}

/** A socket's address is limited in length, so a long one is reached through a link that lasts for the connect. */
async function withShortPath(path: string, use: (path: string) => Promise<unknown>): Promise<unknown> {
  if (Buffer.byteLength(path) <= limits.socketPathBytesMax) return use(path);
  // Not TMPDIR, which may be long itself.
  const scratch = await mkdtemp("/tmp/moorline-");
  try {
    await symlink(resolve(dirname(path)), join(scratch, "to"));
    return await use(join(scratch, "to", basename(path)));
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
