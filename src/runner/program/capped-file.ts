import { closeSync, fstatSync, openSync, writeFileSync, writeSync } from "node:fs";
import { dirname } from "node:path";
import { makeDirectory } from "../state/files.ts";
import { tailOf } from "../transcript/file.ts";
import type { Arrears } from "./arrears.ts";

interface Form {
  readonly name: string;
  readonly bytesMax: number;
  /** The line in which the file says something about itself. */
  readonly notice: (text: string) => string;
}

/** A file that is appended to up to a limit, and says where it has had to drop something. */
export class CappedFile {
  readonly #form: Form;
  readonly #arrears: Arrears;
  readonly #descriptor: number;
  /** Negative once the file is full and says so. */
  #room: number;
  #midLine: boolean;
  #closed = false;
  /** What the disk has refused since the file last said so. */
  #lost: { bytes: number; readonly code: string } | null = null;

  constructor(path: string, form: Form, arrears: Arrears) {
    makeDirectory(dirname(path));
    this.#form = form;
    this.#arrears = arrears;
    this.#descriptor = openSync(path, "a+", 0o600);
    this.#room = form.bytesMax - fstatSync(this.#descriptor).size;
    this.#midLine = !["", "\n"].includes(tailOf(this.#descriptor, 1));
  }

  /** The next write would continue a line. After a loss it will not, since that is admitted first. */
  get midLine(): boolean {
    return this.#midLine && !this.#lost;
  }

  get takesMore(): boolean {
    return !this.#closed && this.#room >= 0;
  }

  write(text: string): void {
    if (!this.takesMore || text === "") return;
    const { name, bytesMax, notice } = this.#form;
    const bytes = Buffer.from(text);
    let written = 0;
    try {
      this.#admitLoss();
      const kept = Math.min(bytes.length, this.#room);
      while (written < kept) written += writeSync(this.#descriptor, bytes, written, kept - written);
      if (kept < bytes.length) {
        const full = notice(`The ${name} is full at ${bytesMax} bytes. Later output is dropped.`);
        writeFileSync(this.#descriptor, `\n${full}`);
      }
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

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    if (!this.#lost) closeSync(this.#descriptor);
  }

  readonly #admitLoss = (): void => {
    if (!this.#lost) return;
    const { bytes, code } = this.#lost;
    const why = `the disk was full or could not be written (${code})`;
    const notice = this.#form.notice(`${bytes} bytes of output were lost here, because ${why}.`);
    // An earlier try may have left half a notice.
    const isMidLine = !["", "\n"].includes(tailOf(this.#descriptor, 1));
    writeFileSync(this.#descriptor, isMidLine ? `\n${notice}` : notice);
    this.#room = Math.max(0, this.#room - notice.length);
    this.#lost = null;
    this.#midLine = false;
    if (this.#closed) closeSync(this.#descriptor);
  };
}
