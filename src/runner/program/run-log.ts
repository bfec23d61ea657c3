import { closeSync, fstatSync, mkdirSync, openSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { runnerLimits } from "../../limits.ts";

const fullNotice = `\n[moorline] The log is full at ${runnerLimits.logBytesMax} bytes. Later output is dropped.\n`;

/** The writing end of a run's log. A resumed run appends to what it had. */
export class RunLog {
  #descriptor: number | null;
  /** Negative once the log is full and says so. */
  #room: number;
  #midLine = false;

  constructor(path: string) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    this.#descriptor = openSync(path, "a", 0o600);
    this.#room = runnerLimits.logBytesMax - fstatSync(this.#descriptor).size;
  }

  write(output: Buffer | string): void {
    if (this.#descriptor === null || this.#room < 0 || output.length === 0) return;
    const bytes = typeof output === "string" ? Buffer.from(output) : output;
    try {
      writeFileSync(this.#descriptor, bytes.subarray(0, this.#room));
      this.#room -= bytes.length;
      this.#midLine = bytes.at(-1) !== 0x0a;
      if (this.#room < 0) writeFileSync(this.#descriptor, fullNotice);
    } catch {
      // A full disk costs output, not the run.
    }
  }

  /** Writes `text` on a line of its own. */
  line(text: string): void {
    this.write(`${this.#midLine ? "\n" : ""}${text}\n`);
  }

  /** Writes a line in the runner's own voice. */
  note(text: string): void {
    this.line(`[moorline] ${text.slice(0, runnerLimits.excerptCharsMax)}`);
  }

  close(): void {
    if (this.#descriptor !== null) closeSync(this.#descriptor);
    this.#descriptor = null;
  }
}
