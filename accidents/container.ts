import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";

/** `unshare` and `nsenter` stay outside the namespace, and their one child is inside. */
export const childOf = ({ pid }: ChildProcess): number =>
  parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8"), 10);

/** A pid namespace. Mounts that are made outside reach it, as a host's volumes do. */
export interface Container {
  start(command: readonly string[], env: NodeJS.ProcessEnv): ChildProcessWithoutNullStreams;
  /** Ends it, and with it every process in it. */
  end(): Promise<void>;
}

export async function startContainer(): Promise<Container> {
  // Its first process only reaps orphans.
  const init = ["sh", "-c", "echo up; while :; do sleep 3600 & wait; done"];
  const flags = ["--pid", "--fork", "--kill-child", "--mount-proc", "--propagation", "slave"];
  const outside = spawn("unshare", [...flags, ...init], { cwd: "/", stdio: ["ignore", "pipe", "ignore"] });
  await once(outside.stdout, "data");
  const pid = childOf(outside);
  return {
    start: (command, env) =>
      spawn("nsenter", ["--target", String(pid), "--pid", "--mount", ...command], { env, cwd: "/" }),
    async end() {
      const ended = once(outside, "exit");
      process.kill(pid, "SIGKILL");
      await ended;
    },
  };
}
