import { type Duplex, PassThrough, type Writable } from "node:stream";
import type { Git } from "../run.ts";
import { type Bytes, damaged } from "./format.ts";

/** Takes a stream apart by lengths. Each method throws if the stream ends too soon. */
export interface Reader {
  take(length: number): AsyncGenerator<Buffer>;
  exactly(length: number): Promise<Buffer>;
  line(): Promise<string>;
  isAtEnd(): Promise<boolean>;
  /** All that has not been taken. */
  rest(): AsyncGenerator<Buffer>;
  close(): Promise<void>;
}

export function readerOf(bytes: Bytes): Reader {
  const source = bytes[Symbol.asyncIterator]();
  let held: Buffer = Buffer.alloc(0);

  async function isAtEnd(): Promise<boolean> {
    while (held.length === 0) {
      const { done, value } = await source.next();
      if (done) return true;
      held = Buffer.from(value.buffer, value.byteOffset, value.byteLength);
    }
    return false;
  }

  async function* take(length: number): AsyncGenerator<Buffer> {
    for (let left = length; left > 0; ) {
      if (await isAtEnd()) throw damaged("it ends too soon");
      const piece = held.subarray(0, left);
      held = held.subarray(piece.length);
      left -= piece.length;
      yield piece;
    }
  }

  return {
    take,
    isAtEnd,
    exactly: (length) => collect(take(length)),
    async line() {
      let text = "";
      while (!text.endsWith("\n")) text += (await collect(take(held.indexOf("\n") + 1 || 1))).toString("latin1");
      return text.slice(0, -1);
    },
    async *rest() {
      while (!(await isAtEnd())) yield* take(held.length);
    },
    async close() {
      await source.return?.();
    },
  };
}

export async function collect(bytes: Bytes): Promise<Buffer> {
  const pieces: Uint8Array[] = [];
  for await (const piece of bytes) pieces.push(piece);
  return Buffer.concat(pieces);
}

export async function drain(bytes: Bytes): Promise<void> {
  for await (const _ of bytes);
}

/** `bytes` as they come out of a compressor or its like. An error of `bytes` is thrown as it is. */
export async function* through(bytes: Bytes, stream: Duplex): AsyncGenerator<Buffer> {
  feed(bytes, stream).catch((error: Error) => stream.destroy(error));
  yield* stream;
}

/** Runs git with streams for input and output, which may be larger than memory. */
export async function* streamGit(git: Git, args: readonly string[], input: Bytes | string): AsyncGenerator<Buffer> {
  const [stdin, stdout] = [new PassThrough(), new PassThrough()];
  const ended = git(args, { streams: { stdin, stdout } }).finally(() => stdin.destroy());
  const fed = feed(typeof input === "string" ? [Buffer.from(input, "latin1")] : input, stdin);
  ended.catch(() => stdout.end());
  fed.catch(() => stdin.end());
  try {
    yield* stdout;
    await fed;
    await ended;
  } finally {
    stdout.destroy();
    await ended.catch(() => {});
  }
}

/** Stops early, with no error, if `sink` is closed. */
async function feed(bytes: Bytes | Iterable<Uint8Array>, sink: Writable): Promise<void> {
  for await (const piece of bytes) {
    if (sink.destroyed) return;
    if (sink.write(piece)) continue;
    await new Promise<void>((resolve) => {
      const wake = () => resolve(void sink.off("drain", wake).off("close", wake));
      sink.on("drain", wake).on("close", wake);
    });
  }
  sink.end();
}
