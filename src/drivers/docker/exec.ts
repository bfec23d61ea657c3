import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type Docker from "dockerode";

export const closing = (stream: Duplex): Promise<void> =>
  new Promise((resolve) => stream.once("end", resolve).once("close", resolve));

/** Waits for a command in a container to end, which can be after its output has. */
export async function exitCode(exec: Docker.Exec, abortSignal?: AbortSignal): Promise<number | null> {
  for (let waitMs = 5; ; waitMs = Math.min(waitMs * 2, 1000)) {
    const { Running, ExitCode } = await exec.inspect({ abortSignal });
    if (!Running) return ExitCode;
    await sleep(waitMs, undefined, { signal: abortSignal });
  }
}
