import { closeSync, fstatSync, openSync, writeFileSync, writeSync } from "node:fs";
import { dirname } from "node:path";
import { runnerLimits } from "../../limits.ts";
import { makeDirectory } from "../state/files.ts";
import type { EntryOf } from "../transcript/events.ts";
import type { Mask } from "../transcript/mask.ts";
import { remark } from "../transcript/readable.ts";
import type { Arrears } from "./arrears.ts";

const fullNotice = `\n[moorline] The log is full at ${runnerLimits.logBytesMax} bytes. Later output is dropped.\n`;

/** The writing end of a run's log. A resumed run appends to what it had. */
export class RunLog {
  readonly mask: Mask;
  readonly #arrears: Arrears;
  readonly #descriptor: number;
  /** Negative once the log is full and says so. */
  #room: number;
  #midLine = false;
  #closed = false;
  /** What the disk has refused since the log last said so. */
  #lost: { bytes: number; readonly code: string } | null = null;

  constructor(path: string, arrears: Arrears, mask: Mask) {
    this.mask = mask;
    makeDirectory(dirname(path));
    this.#arrears = arrears;
    this.#descriptor = openSync(path, "a", 0o600);
    this.#room = runnerLimits.logBytesMax - fstatSync(this.#descriptor).size;
  }

  write(output: Buffer | string): void {
    if (this.#closed || this.#room < 0 || output.length === 0) return;
    const bytes = typeof output === "string" ? Buffer.from(output) : output;
    const kept = Math.min(bytes.length, this.#room);
    let written = 0;
    try {
      this.#admitLoss();
      while (written < kept) written += writeSync(this.#descriptor, bytes, written, kept - written);
      if (kept < bytes.length) writeFileSync(this.#descriptor, fullNotice);
      this.#room -= bytes.length;
    } catch (error) {
      // A full disk costs output, not the run.
      this.#room -= written;
      this.#lost ??= { bytes: 0, code: (error as NodeJS.ErrnoException).code ?? "unknown" };
      this.#lost.bytes += bytes.length - written;
      this.#arrears.add(this.#admitLoss);
    }
    if (written > 0) this.#midLine = bytes[written - 1] !== 0x0a;
  }

  /** Writes `text` on a line of its own. */
  line(text: string): void {
    this.write(`${this.#midLine ? "\n" : ""}${text}\n`);
  }

  /** Writes a line in the runner's own voice. */
  note(text: string): void {
    this.line(`[moorline] ${this.mask.text(text).slice(0, runnerLimits.excerptCharsMax)}`);
  }

  /** Records a permission decision, a resume or a note. */
  add(entry: EntryOf<"permission" | "resume" | "note">): void {
    this.note(remark(entry));
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    if (!this.#lost) closeSync(this.#descriptor);
  }

  readonly #admitLoss = (): void => {
    if (!this.#lost) return;
    const { bytes, code } = this.#lost;
    const notice = `[moorline] ${bytes} bytes of output were lost here, because the disk was full or could not be written (${code}).\n`;
    writeFileSync(this.#descriptor, this.#midLine ? `\n${notice}` : notice);
    this.#room = Math.max(0, this.#room - notice.length);
    this.#lost = null;
    this.#midLine = false;
    if (this.#closed) closeSync(this.#descriptor);
  };
}
