import assert from "node:assert/strict";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Execution, ResourceCall } from "../drivers/driver.ts";
import type { DriverProbe } from "./driver-probe.ts";

/** All that came of a process. */
export interface Outcome {
  readonly code: number;
  readonly stdout: Buffer;
  readonly stderr: Buffer;
}

export const sh = (script: string, ...args: string[]): string[] => ["sh", "-c", script, "sh", ...args];

/** Writes all of the input while it reads all of the output. */
export async function finish({ stdin, stdout, stderr, exited }: Execution, input?: Uint8Array): Promise<Outcome> {
  const writer = stdin.getWriter();
  // A process need not read its input, and one that should have shows it by its output.
  void Promise.allSettled([input && writer.write(input), writer.close()]);
  const [out, err, code] = await Promise.all([buffer(stdout), buffer(stderr), exited]);
  return { code, stdout: out, stderr: err };
}

/** Runs a command in the resource to its end. */
export async function execute(
  probe: DriverProbe,
  call: ResourceCall,
  command: readonly string[],
  input?: Uint8Array,
): Promise<Outcome> {
  return probe.inTime("the process", finish(await probe.exec(call, command), input));
}

/** What a shell script prints. */
export const printed = async (probe: DriverProbe, call: ResourceCall, script: string): Promise<string> =>
  String((await execute(probe, call, sh(script))).stdout);

/** Sends bytes to a process that echoes them, and expects them back while its input is still open. */
export async function expectEcho(probe: DriverProbe, { stdin, stdout }: Execution, bytes: Uint8Array): Promise<void> {
  const [writer, reader] = [stdin.getWriter(), stdout.getReader()];
  async function converse(): Promise<Buffer> {
    await writer.write(bytes);
    let heard = Buffer.alloc(0);
    while (heard.length < bytes.length) {
      const { value } = await reader.read();
      assert.ok(value !== undefined, "the output ended early");
      heard = Buffer.concat([heard, value]);
    }
    return heard;
  }
  expectBytes("the echo", await probe.inTime("the echo", converse()), bytes);
  writer.releaseLock();
  reader.releaseLock();
}

export function expectBytes(what: string, actual: Buffer, expected: Uint8Array): void {
  assert.ok(actual.length === expected.length, `${what} has ${actual.length} bytes, not ${expected.length}`);
  assert.ok(actual.equals(expected), `${what} has bytes that were changed`);
}

/** Whether the promise is still pending after this long. Only time can show that something is being held back. */
export async function staysPending(work: Promise<unknown>, ms: number): Promise<boolean> {
  const done = new AbortController();
  const waited = sleep(ms, true, { signal: done.signal });
  return Promise.race([work.then(() => false), waited]).finally(() => done.abort());
}
