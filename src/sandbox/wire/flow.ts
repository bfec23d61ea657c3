// One call's bytes in one direction. The sender may be a window ahead of the reader, so a slow call holds up no other.
import { sandboxLimits } from "../../limits.ts";
import { garbage } from "./frames.ts";
import type { Line } from "./line.ts";

const { windowBytes, chunkBytesMax, chunkBytesMin, gatherMs } = sandboxLimits;
/** Each `credit` frame is worth this much. */
const creditBytes = windowBytes / 4;
const costOf = (chunk: Uint8Array): number => Math.max(chunk.length, chunkBytesMin);

export class Outflow {
  readonly #line: Line;
  readonly #id: number;
  #credit: number = windowBytes;
  #gathered: Buffer[] = [];
  #gatheredBytes = 0;
  #timer: NodeJS.Timeout | undefined;
  #sent: Promise<void> = Promise.resolve();
  #stopped: { readonly reason: unknown } | null = null;
  #wake = (): void => {};

  constructor(line: Line, id: number) {
    this.#line = line;
    this.#id = id;
  }

  async write(bytes: Uint8Array): Promise<void> {
    if (this.#stopped) throw this.#stopped.reason;
    this.#gathered.push(Buffer.from(bytes));
    this.#gatheredBytes += bytes.length;
    if (this.#gatheredBytes >= chunkBytesMax) return this.flush();
    this.#timer ??= setTimeout(() => this.flush().catch(() => {}), gatherMs);
    return this.#sent;
  }

  /** Resolves once all that was written is on the line. */
  flush(): Promise<void> {
    const bytes = Buffer.concat(this.#gathered);
    clearTimeout(this.#timer);
    [this.#gathered, this.#gatheredBytes, this.#timer] = [[], 0, undefined];
    this.#sent = this.#sent.then(() => this.#send(bytes));
    return this.#sent;
  }

  credit(): void {
    this.#credit += creditBytes;
    if (this.#credit > windowBytes) throw garbage("Credit was given for bytes that were not sent.");
    this.#wake();
  }

  stop(reason: unknown): void {
    this.#stopped ??= { reason };
    this.#wake();
  }

  async #send(bytes: Buffer): Promise<void> {
    for (let at = 0; at < bytes.length; at += chunkBytesMax) {
      const chunk = bytes.subarray(at, at + chunkBytesMax);
      await this.#line.room();
      while (this.#credit < costOf(chunk) && !this.#stopped) await new Promise<void>((wake) => (this.#wake = wake));
      if (this.#stopped) throw this.#stopped.reason;
      this.#credit -= costOf(chunk);
      this.#line.send("data", this.#id, chunk);
    }
  }
}

export class Inflow implements AsyncIterable<Uint8Array> {
  readonly #line: Line;
  readonly #id: number;
  #chunks: Uint8Array[] = [];
  #credit: number = windowBytes;
  #owed = 0;
  #end: "ended" | { readonly reason: unknown } | null = null;
  #wake = (): void => {};

  constructor(line: Line, id: number) {
    this.#line = line;
    this.#id = id;
  }

  push(chunk: Uint8Array): void {
    this.#credit -= costOf(chunk);
    if (this.#credit < 0) throw garbage("Bytes were sent with no credit.");
    if (this.#end === null) this.#chunks.push(chunk);
    this.#wake();
  }

  /** The reader gets what has come, and then the end. */
  end(): void {
    this.#end ??= "ended";
    this.#wake();
  }

  /** The reader gets `reason` thrown, in place of whatever it has not read. */
  stop(reason: unknown): void {
    if (this.#end === null || this.#end === "ended") this.#end = { reason };
    this.#chunks = [];
    this.#wake();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Uint8Array> {
    for (;;) {
      const chunk = this.#chunks.shift();
      if (chunk) {
        this.#giveCredit(costOf(chunk));
        yield chunk;
      } else if (this.#end === "ended") return;
      else if (this.#end) throw this.#end.reason;
      else await new Promise<void>((wake) => (this.#wake = wake));
    }
  }

  #giveCredit(bytes: number): void {
    for (this.#owed += bytes; this.#owed >= creditBytes && this.#end === null; this.#owed -= creditBytes) {
      this.#credit += creditBytes;
      this.#line.send("credit", this.#id);
    }
  }
}
