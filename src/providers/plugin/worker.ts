import { spawn } from "node:child_process";
import { createBirpc } from "birpc";
import * as Schema from "effect/Schema";
import { delays } from "../../limits.ts";
import { WorkspaceFailure, workspaceFailure } from "../../machines/workspace/failure.ts";
import type { Reply, Send } from "../reply.ts";
import type { SupervisorSide, WorkerSide } from "./protocol.ts";

/** How to start a worker. */
export interface WorkerOptions {
  /** The program and its arguments. No shell reads them. */
  readonly command: readonly string[];
  /** Added to the little that a worker inherits: `PATH`, `HOME`, the user, locale, time zone and `TMPDIR`. */
  readonly env?: Readonly<Record<string, string | undefined>> | undefined;
}

/** One worker process, from its start to its end. */
interface Worker {
  readonly send: Send;
  /** Gives its exit code or signal, or why it could not be started. */
  readonly exited: Promise<string>;
  stop(): Promise<unknown>;
}

const inherited = /^(PATH|HOME|USER|LOGNAME|LANG|LC_\w+|TZ|TMPDIR)$/;

const isReply = Schema.is(Schema.Struct({ failure: Schema.optionalKey(WorkspaceFailure) }));

/** Starts a worker. One that does not declare itself in time, or stops answering, is killed. */
export function startWorker({ command, env }: WorkerOptions, onDeclared: (contract: unknown) => void): Worker {
  const [program = "", ...args] = command;
  const child = spawn(program, args, {
    env: { ...Object.fromEntries(Object.entries(process.env).filter(([name]) => inherited.test(name))), ...env },
    // What a provider writes may hold secrets, so its output goes nowhere.
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  });
  const killAfter = (ms: number) => setTimeout(() => child.kill("SIGKILL"), ms).unref();
  const starting = killAfter(delays.workerStartMs);

  const worker = createBirpc<WorkerSide, SupervisorSide>(
    {
      declare(contract) {
        clearTimeout(starting);
        onDeclared(contract);
      },
    },
    {
      post: (message) => child.send(message, () => {}),
      // A worker's libraries may use the channel too, and no message of theirs may throw here.
      on: (listener) => child.on("message", (message) => Promise.resolve(listener(message)).catch(() => {})),
      eventNames: ["abort"],
      timeout: -1,
    },
  );

  let gone = false;
  const exited = new Promise<string>((resolve) => {
    child.on("exit", (code, signal) => resolve(signal ?? `exit code ${code}`));
    child.on("error", (error) => resolve(error.message));
  }).finally(() => {
    gone = true;
    clearTimeout(starting);
    worker.$close();
  });
  child.on("disconnect", () => killAfter(delays.workerStopMs));

  async function abort(id: number): Promise<void> {
    const wedged = killAfter(delays.providerGraceMs + delays.workerStopMs);
    await Promise.allSettled([worker.abort(id), worker.ping()]);
    clearTimeout(wedged);
  }

  let lastId = 0;
  return {
    exited,
    async send(operation, request, signal) {
      if (!child.connected) return { failure: workspaceFailure("worker_unavailable") };
      const id = ++lastId;
      const onAbort = () => void abort(id);
      signal.addEventListener("abort", onAbort);
      try {
        return readReply(await worker.call(id, operation, request));
      } catch {
        return { failure: workspaceFailure(gone ? "worker_exited" : "transport") };
      } finally {
        signal.removeEventListener("abort", onAbort);
      }
    },
    stop() {
      if (child.connected) child.disconnect();
      return exited;
    },
  };
}

function readReply(reply: unknown): Reply {
  if (!isReply(reply)) return { failure: workspaceFailure("transport") };
  if (reply.failure) return { failure: workspaceFailure(reply.failure.kind, reply.failure.reason) };
  return { answer: "answer" in reply ? reply.answer : undefined };
}
