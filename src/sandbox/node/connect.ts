import type { Execution } from "../../drivers/driver.ts";
import { packed } from "../../embedded/contents.ts";
import { limits, sandboxLimits } from "../../limits.ts";
import { orNull } from "../../process/errors.ts";
import { SandboxError } from "../sandbox.ts";
import { garbage } from "../wire/frames.ts";
import { greeting } from "../wire/protocol.ts";
import { porterCommand } from "./loader.ts";

/** The stream to a porter that has greeted us. */
export interface Stream {
  readonly home: string;
  /** What came behind the greeting. */
  readonly rest: Uint8Array;
  readonly reader: ReadableStreamDefaultReader<Uint8Array>;
  readonly writer: WritableStreamDefaultWriter<Uint8Array>;
  readonly exited: Promise<unknown>;
}

/** With which shells and container engines say that a program is not there, or cannot be run. */
const cannotRun = [126, 127];

export const asSandboxError = (cause: unknown): SandboxError =>
  cause instanceof SandboxError ? cause : new SandboxError("unreachable", { cause });

/** Starts a porter, and sends the program if it is asked for. `ending` is aborted if the connection is ever lost. */
export async function connect(
  exec: (command: readonly string[], signal: AbortSignal) => Promise<Execution>,
  heartbeatMs: number,
  ending: AbortController,
): Promise<Stream> {
  const program = await packed("program");
  const fail = (error: unknown) => ending.abort(asSandboxError(error));
  try {
    ending.signal.throwIfAborted();
    const { stdin, stdout, stderr, exited } = await exec(porterCommand(program, heartbeatMs), ending.signal);
    exited.catch(fail);
    const reader = readerUntil(stdout, ending.signal);
    const writer = stdin.getWriter();
    discard(readerUntil(stderr, ending.signal)).catch(fail);

    let isSent = false;
    for await (const [line, rest] of linesOf(reader)) {
      if (line === `${greeting}no-node`) throw new SandboxError("node_missing");
      if (line.startsWith(`${greeting}ready `)) return { home: homeIn(line), rest, reader, writer, exited };
      if (line !== `${greeting}send` || isSent) continue;
      isSent = true;
      writer.write(program.gzipped).catch(fail);
    }
    const code = await exited;
    if (!isSent && cannotRun.includes(code)) throw new SandboxError("node_missing");
    throw new Error(`The porter exited with ${code} before it was ready.`);
  } catch (error) {
    throw asSandboxError(error);
  }
}

function readerUntil(stream: ReadableStream<Uint8Array>, signal: AbortSignal): ReadableStreamDefaultReader<Uint8Array> {
  const reader = stream.getReader();
  const cancel = () => void reader.cancel().catch(() => {});
  if (signal.aborted) cancel();
  else signal.addEventListener("abort", cancel);
  return reader;
}

/** An unread stderr would hold stdout up, where the two share a connection. */
async function discard(reader: ReadableStreamDefaultReader<Uint8Array>): Promise<void> {
  for (let bytes = 0; bytes <= sandboxLimits.stderrBytesMax; ) {
    const { done, value } = await reader.read();
    if (done) return;
    bytes += Math.max(1, value.length);
  }
  throw garbage("Too much was printed to stderr.");
}

/** Each line, with the bytes that have come behind it. */
async function* linesOf(reader: ReadableStreamDefaultReader<Uint8Array>): AsyncGenerator<[string, Uint8Array]> {
  let held = Buffer.alloc(0);
  for (let bytes = 0; ; ) {
    const end = held.indexOf("\n");
    if (bytes + (end < 0 ? held.length : end) > sandboxLimits.noiseBytesMax) throw garbage("There was no greeting.");
    if (end >= 0) {
      yield [held.toString("utf8", 0, end), held.subarray(end + 1)];
      held = held.subarray(end + 1);
      bytes += end + 1;
    } else {
      const { done, value } = await reader.read();
      if (done) return;
      held = Buffer.concat([held, value]);
    }
  }
}

function homeIn(line: string): string {
  const home: unknown = orNull(() => JSON.parse(line.slice(line.indexOf(" "))));
  const isPath = typeof home === "string" && home.startsWith("/") && home.isWellFormed() && !home.includes("\0");
  if (!isPath || home.length > limits.lineCharsMax) throw garbage("The greeting names no directory.");
  return home;
}
