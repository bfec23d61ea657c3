import { sandboxLimits } from "../../limits.ts";
import { SandboxError } from "../sandbox.ts";
import { encode, type Frame, garbage } from "./frames.ts";

/** One side's end of the stream: it sends frames in order, shows life, and notices when the other side shows none. */
export class Line {
  readonly #write: (bytes: Uint8Array) => Promise<unknown>;
  readonly #ending: AbortController;
  #queue: Buffer[] = [];
  #unsentBytes = 0;
  #writing: Promise<void> | null = null;
  #silentBeats = 0;

  /** `ending` is aborted, by anyone, with the reason for which the stream is over. */
  constructor(write: (bytes: Uint8Array) => Promise<unknown>, heartbeatMs: number, ending: AbortController) {
    this.#write = write;
    this.#ending = ending;
    ending.signal.throwIfAborted();
    // Beats are counted, not timed, so a side that was itself frozen reads what has come before it judges.
    const pulse = setInterval(() => {
      if (++this.#silentBeats <= sandboxLimits.silentBeatsMax) this.send("ping", 0);
      else ending.abort(new SandboxError("unreachable", { cause: new Error("The stream fell silent.") }));
    }, heartbeatMs);
    ending.signal.addEventListener("abort", () => clearInterval(pulse));
  }

  heard(): void {
    this.#silentBeats = 0;
  }

  send(type: Frame["type"], id: number, body?: Uint8Array): void {
    if (this.#ending.signal.aborted) return;
    const frame = encode(type, id, body);
    this.#queue.push(frame);
    this.#unsentBytes += frame.length;
    if (this.#unsentBytes > sandboxLimits.unsentBytesMax) this.#ending.abort(garbage("Nothing is being read."));
    else this.#writing ??= this.#flush();
  }

  /** Waits while much is unsent. Credit alone would trust the other side's word that it has read. */
  async room(): Promise<void> {
    while (this.#writing && this.#unsentBytes > sandboxLimits.windowBytes) await this.#writing;
  }

  /** Frames that are ready together go in one write, which on some drivers is a request of its own. */
  async #flush(): Promise<void> {
    await Promise.resolve();
    const bytes = Buffer.concat(this.#queue);
    this.#queue = [];
    try {
      await this.#write(bytes);
    } catch (cause) {
      this.#ending.abort(new SandboxError("unreachable", { cause }));
    }
    this.#unsentBytes -= bytes.length;
    this.#writing = this.#queue.length > 0 && !this.#ending.signal.aborted ? this.#flush() : null;
  }
}
