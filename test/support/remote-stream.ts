// The connection to a process in a sandbox of `remoteDriver`, and what can go wrong with it.
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync, watch } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { PassThrough, Readable, Writable } from "node:stream";
import type { Execution } from "../../src/drivers/driver.ts";
import { orNull } from "../../src/process/errors.ts";

/**
 * `unreachable` fails every call and cuts every stream. `silent` loses all that a stream carries from then on, and never
 * says so. `garbage` puts a little noise in place of a process's output, and `flood` noise without end.
 */
export type Trouble = "unreachable" | "silent" | "garbage" | "flood";

/** What a sandbox's `network.json` holds. Streams that began at another count of cuts are cut. */
export interface Network {
  readonly trouble: Trouble | null;
  readonly cuts: number;
}

export const networkFile = (sandbox: string): string => join(sandbox, "network.json");

export function networkOf(sandbox: string): Network {
  return orNull(() => JSON.parse(readFileSync(networkFile(sandbox), "utf8")) as Network) ?? { trouble: null, cuts: 0 };
}

function* noise(chunks: number): Generator<Buffer> {
  const chunk = Buffer.concat([Buffer.from("noise"), randomBytes(1 << 16)]);
  for (let sent = 0; sent < chunks; sent++) yield chunk;
}

/** Joins a caller to `child`. It follows the file, so any process can trouble a stream that another holds. */
export function connectTo(child: ChildProcessWithoutNullStreams, sandbox: string, signal: AbortSignal): Execution {
  const [stdin, stdout, stderr] = [new PassThrough(), new PassThrough(), new PassThrough()];
  const exited = Promise.withResolvers<number>();
  exited.promise.catch(() => {});
  for (const stream of [stdin, stdout, stderr, child.stdin]) stream.on("error", () => {});
  stdin.pipe(child.stdin);
  child.stdout.pipe(stdout);
  child.stderr.pipe(stderr);

  const { cuts } = networkOf(sandbox);
  let trouble: Trouble | null = null;
  const watcher = watch(sandbox, look).on("error", look).unref();

  function cut(): void {
    const lost = new Error("The connection was lost.");
    watcher.close();
    exited.reject(lost);
    for (const stream of [stdin, stdout, stderr]) stream.destroy(lost);
    // No word of this crosses a silent network, so the process must find out for itself.
    if (trouble !== "silent") for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
  }

  function look(): void {
    const now = networkOf(sandbox);
    if (now.cuts !== cuts || now.trouble === "unreachable") return cut();
    if (trouble !== null || now.trouble === null) return;
    trouble = now.trouble;
    child.stdout.unpipe(stdout).resume();
    if (trouble === "silent") {
      stdin.unpipe(child.stdin).resume();
      child.stderr.unpipe(stderr).resume();
    } else Readable.from(noise(trouble === "flood" ? Infinity : 1)).pipe(stdout, { end: false });
  }

  child.on("close", (code, name) => {
    if (trouble === "silent") return;
    watcher.close();
    exited.resolve(code ?? 128 + constants.signals[name ?? "SIGKILL"]);
  });
  signal.addEventListener("abort", cut);
  if (signal.aborted) cut();
  else look();
  const strategy = new ByteLengthQueuingStrategy({ highWaterMark: 1 << 16 });
  return {
    stdin: Writable.toWeb(stdin),
    stdout: Readable.toWeb(stdout, { strategy }),
    stderr: Readable.toWeb(stderr, { strategy }),
    exited: exited.promise,
  };
}
