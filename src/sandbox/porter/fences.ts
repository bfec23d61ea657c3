import { createHash } from "node:crypto";
import { renameSync, rmSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import { orNull } from "../../process/errors.ts";
import { list, makeDirectory } from "../../runner/state/files.ts";
import type { Mark } from "../wire/frames.ts";

const prefixOf = (name: string): string => `${createHash("sha256").update(name).digest("hex").slice(0, 20)}.`;

/**
 * The highest number that any porter of this sandbox has seen under each name. A mark is an empty file that has the
 * number in its name, so porters need no lock, and a full disk mostly takes it.
 */
export class Fences {
  readonly #folder: string;
  readonly #onChange: () => void;
  /** What this porter has seen, which holds even if the disk refused it. */
  readonly #known = new Map<string, number>();
  #isWatching = false;

  constructor(folder: string, onChange: () => void) {
    this.#folder = folder;
    this.#onChange = onChange;
  }

  isSuperseded(marks: readonly Mark[]): boolean {
    return marks.some(([name, number]) => [this.#known.get(name) ?? 0, ...this.#stored(name)].some((n) => n > number));
  }

  /** A disk that refuses a mark must not keep a run from being ended, or its work from being saved. */
  raise(marks: readonly Mark[]): void {
    const raised = marks.filter(([name, number]) => number > (this.#known.get(name) ?? -1));
    if (raised.length === 0) return;
    orNull(() => makeDirectory(this.#folder));
    if (!this.#isWatching) {
      this.#isWatching = orNull(() => watch(this.#folder, this.#onChange).on("error", () => {})) !== null;
    }
    for (const [name, number] of raised) {
      this.#known.set(name, number);
      const pathOf = (each: number) => join(this.#folder, prefixOf(name) + each);
      const lower = this.#stored(name).filter((each) => each < number);
      try {
        writeFileSync(pathOf(number), "", { flag: "a" });
        for (const each of lower) rmSync(pathOf(each), { force: true });
      } catch {
        // This takes no new inode.
        for (const each of lower) orNull(() => renameSync(pathOf(each), pathOf(number)));
      }
    }
    this.#onChange();
  }

  #stored(name: string): number[] {
    const prefix = prefixOf(name);
    const files = (orNull(() => list(this.#folder)) ?? []).filter((file) => file.startsWith(prefix));
    return files.map((file) => Number(file.slice(prefix.length)));
  }
}
