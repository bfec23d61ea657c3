// An engine ends a stream in the same way whether the process has exited or the connection was cut, and a cut makes
// many a process exit. So a shell around the process marks its start, its life and its end in the output itself.
import { randomBytes } from "node:crypto";
import { execLimits } from "../../limits.ts";
import { homeScript } from "./scripts.ts";

const wordLength = 3;

/**
 * Takes a tag and a command. A mark is the byte 0xff, which no text has, the tag, and a word: `run` at the start, `...`
 * as a heartbeat, and the exit code at the end of each output.
 */
export const markingScript = `
${homeScript}
{ mkdir -p "\${HOME:=/}" && [ -w "$HOME" ]; } 2>/dev/null || { export HOME=/tmp/moorline-home; mkdir -p "$HOME"; }
cd "$HOME" || exit
tag=$1; shift
mark() { printf '\\377%s%s' "$tag" "$1"; }
exec 3>&2 2>/dev/null
mark run
while sleep ${execLimits.heartbeatMs / 1000} 3>&- && kill -0 $$; do mark ... >&3; done </dev/null >/dev/null &
(exec "$@" 2>&3 3>&-)
code=$(printf %03d $?)
kill $!
mark "$code" >&3
mark "$code"
# To close a TCP connection with input unread would reset it, and lose the end of the output.
cat >/dev/null
# Docker drops what it has not yet read of a process that has exited.
exec sleep ${execLimits.lingerMs / 1000}
`;

export const newTag = (): string => randomBytes(8).toString("hex");

/** Takes the marks out of one output. */
export class Unmarker {
  readonly #prefix: Buffer;
  readonly #onBytes: (bytes: Uint8Array) => void;
  readonly #onWord: (word: string) => void;
  #held: Buffer = Buffer.alloc(0);

  constructor(tag: string, onBytes: (bytes: Uint8Array) => void, onWord: (word: string) => void) {
    this.#prefix = Buffer.from(`\xff${tag}`, "latin1");
    [this.#onBytes, this.#onWord] = [onBytes, onWord];
  }

  /** Whether the last bytes are kept back, since a mark may begin with them. */
  get isHolding(): boolean {
    return this.#held.length > 0;
  }

  feed(chunk: Buffer): void {
    let rest = this.isHolding ? Buffer.concat([this.#held, chunk]) : chunk;
    for (;;) {
      const at = this.#nextMark(rest);
      const end = at + this.#prefix.length + wordLength;
      this.#onBytes(rest.subarray(0, at));
      if (end > rest.length) {
        this.#held = rest.subarray(at);
        return;
      }
      this.#onWord(rest.toString("latin1", end - wordLength, end));
      rest = rest.subarray(end);
    }
  }

  /** For when nothing has followed. A mark is written in one piece, so a few bytes like its first were the process's. */
  release(): void {
    if (this.#held.length > wordLength) return;
    this.#onBytes(this.#held);
    this.#held = Buffer.alloc(0);
  }

  /** Where a mark begins, or may. Otherwise the length. */
  #nextMark(bytes: Buffer): number {
    const whole = bytes.indexOf(this.#prefix);
    if (whole >= 0) return whole;
    const last = bytes.lastIndexOf(0xff);
    const mayBegin = last >= 0 && bytes.subarray(last).equals(this.#prefix.subarray(0, bytes.length - last));
    return mayBegin ? last : bytes.length;
  }
}
