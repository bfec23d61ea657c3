import { once } from "node:events";
import { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { runnerLimits } from "../../limits.ts";
import type { Liveness, Runner } from "../../machines/run/runner.ts";
import { knock, withShortPath } from "../../process/sockets.ts";
import { RunnerGone } from "../runners.ts";
import { readText } from "../state/files.ts";
import { paths } from "../state/layout.ts";
import { runnerLiveness } from "../state/presence.ts";
import { type Calls, type Reply, type Request, readAll } from "../state/protocol.ts";
import { withSystemCode } from "./complaint.ts";

type Address = Pick<Runner, "directory" | "process">;
type Result<Method extends keyof Calls> = Awaited<ReturnType<Calls[Method]>>;

/** The runner answered, and will not do what was asked. */
class RunnerRefused extends Error {
  override readonly name = "RunnerRefused";
}

/** The longest that a runner takes to end its agent and exit. */
export const closingMs = runnerLimits.cancelMs + runnerLimits.graceMs + runnerLimits.drainMs + runnerLimits.exitMs;

/** Makes one call on a runner's socket. Throws `RunnerGone` only when it is dead, or nothing listens there. */
export async function call<Method extends keyof Calls>(
  runner: Address,
  method: Method,
  params: Request<Method>["params"],
  signal: AbortSignal,
): Promise<Result<Method>> {
  const socket = paths.socket(runner.directory, runner.process);
  let reply: Reply<Result<Method>>;
  try {
    const request: Request<Method> = { token: readText(paths.token(runner.directory)) ?? "", method, params };
    reply = JSON.parse(await exchange(socket, request, signal));
  } catch (cause) {
    signal.throwIfAborted();
    const isGone = (await exits(runner, closingMs, signal)) || (await knock(socket)) !== "answers";
    throw isGone
      ? new RunnerGone("The runner is gone.", { cause })
      : new Error("The runner does not answer.", { cause });
  }
  if ("refused" in reply) throw withSystemCode(new RunnerRefused(reply.refused), runner.directory);
  return reply.result;
}

/** Gives a runner `ms` to exit. One whose fate cannot be told is not waited for. */
export function exits({ directory, process }: Address, ms: number, signal?: AbortSignal): Promise<boolean> {
  return dies(() => runnerLiveness(directory, process), ms, signal);
}

/** Waits up to `ms` for something that is alive, and says whether it is now known to be dead. */
export async function dies(look: () => Promise<Liveness>, ms: number, signal?: AbortSignal): Promise<boolean> {
  await soon(async () => (await look()) !== "alive", ms, signal);
  return (await look()) === "dead";
}

/** Looks for up to `ms`, since nothing announces the exit of a process that is not our child. */
export async function soon(happened: () => Promise<boolean>, ms: number, signal?: AbortSignal): Promise<void> {
  const giveUpAt = performance.now() + ms;
  for (let pauseMs = 2; !(await happened()) && performance.now() <= giveUpAt; pauseMs = Math.min(2 * pauseMs, 100)) {
    await sleep(pauseMs, undefined, { signal });
  }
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
