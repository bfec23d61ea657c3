import { SandboxError } from "../sandbox.ts";

/**
 * Only a node begins anything. It sends `call`, then any `data` and an `end`, or `cancel`. The porter sends any `data`
 * and exactly one `reply`. Each side gives `credit` for the data that it has read, and both send `ping`.
 */
const types = ["ping", "call", "data", "end", "credit", "cancel", "reply"] as const;
/** No text begins with these bytes, so something printed by mistake is refused at once. */
const firstType = 0xf8;
/** The type, the call's id and the body's length. */
const headerBytes = 9;

export interface Frame {
  readonly type: (typeof types)[number];
  readonly id: number;
  readonly body: Buffer;
}

/** A name, and a number that must be the highest that the sandbox has seen for it. */
export type Mark = readonly [name: string, number: number];

/** The body of a `call`. */
export interface CallBody {
  readonly method: string;
  readonly params: unknown;
  readonly marks: readonly Mark[];
}

/** The body of a `reply`. */
export type ReplyBody =
  | { readonly result: unknown }
  | { readonly error: "gone" | "superseded" | "disk_full" | "read_only" | "failed"; readonly said: string };

/** The other side has broken the protocol. */
export const garbage = (what: string): SandboxError => new SandboxError("garbage", { cause: new Error(what) });

export function encode(type: Frame["type"], id: number, body: Uint8Array = new Uint8Array()): Buffer {
  const frame = Buffer.allocUnsafe(headerBytes + body.length);
  frame.writeUInt8(firstType + types.indexOf(type), 0);
  frame.writeUInt32BE(id, 1);
  frame.writeUInt32BE(body.length, 5);
  frame.set(body, headerBytes);
  return frame;
}

/** Finds the frames in a stream, however it is cut up. It holds at most one, and checks a length before it allocates. */
export class FrameReader {
  readonly #bodyBytesMax: number;
  readonly #header = Buffer.alloc(headerBytes);
  #frame: Frame | null = null;
  #filled = 0;

  constructor(bodyBytesMax: number) {
    this.#bodyBytesMax = bodyBytesMax;
  }

  *read(chunk: Uint8Array): Generator<Frame> {
    for (let at = 0; ; ) {
      const target = this.#frame?.body ?? this.#header;
      const part = chunk.subarray(at, at + target.length - this.#filled);
      target.set(part, this.#filled);
      at += part.length;
      this.#filled += part.length;
      if (this.#filled < target.length) return;
      this.#filled = 0;
      const whole = this.#frame;
      this.#frame = whole ? null : this.#begin();
      if (whole) yield whole;
    }
  }

  #begin(): Frame {
    const type = types[this.#header.readUInt8(0) - firstType];
    const length = this.#header.readUInt32BE(5);
    if (type === undefined) throw garbage("A frame is of no known type.");
    if (length > this.#bodyBytesMax) throw garbage("A frame is too long.");
    return { type, id: this.#header.readUInt32BE(1), body: Buffer.allocUnsafe(length) };
  }
}
