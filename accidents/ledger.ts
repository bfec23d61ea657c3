import { dirname } from "node:path";
import { textOf } from "../src/disk.ts";
import { sh, Violation } from "./shell.ts";

export const kinds = ["edit", "untracked", "ignored", "commit"] as const;
export type WorkKind = (typeof kinds)[number];

interface Author {
  readonly run: string;
  readonly task: string;
  /** The file in which it lists what it has written. */
  readonly report: string;
}

/** One piece of work, which is a word in a file or in a commit's message. */
export interface Piece extends Author {
  readonly word: string;
  readonly kind: WorkKind;
  /** The files and git directories that held it at the last look. */
  places: readonly string[];
}

const wordsIn = (text: string | null): string[] => text?.match(/WORK_\w+/g) ?? [];
const linesOf = (text: string): string[] => text.split("\n").filter(Boolean);

/** What runs have written, judged by searching the disks. It believes nothing that the supervisor says. */
export class Ledger {
  readonly #disks: string;
  readonly #authors: Author[] = [];
  readonly #written = new Set<string>();
  readonly #pieces = new Set<Piece>();
  /** The runs and words that a task's later runs need not see, because someone took them away. */
  readonly #displaced = new Set<string>();

  constructor(disks: string) {
    this.#disks = disks;
  }

  get written(): number {
    return this.#written.size;
  }

  follow(author: Author): void {
    this.#authors.push(author);
  }

  /** Finds every piece. One that is being moved can slip past a search, so a loss takes two. */
  async check(): Promise<void> {
    for (const author of this.#authors) {
      for (const word of wordsIn(await textOf(author.report))) {
        const kind = kinds.find((one) => word.endsWith(one));
        if (kind && !this.#written.has(word)) this.#pieces.add({ ...author, word, kind, places: [] });
        if (kind) this.#written.add(word);
      }
    }
    const places = await this.#search();
    const again = [...this.#pieces].some(({ word }) => !places.has(word)) ? await this.#search() : places;
    for (const piece of this.#pieces) {
      const { word, task } = piece;
      const found = again.get(word) ?? places.get(word);
      if (!found)
        throw new Violation("lost", `${word} of ${task}, last seen in ${piece.places.join(", ") || "its run"}`);
      piece.places = found;
    }
  }

  /** Lets go of the pieces that only the doomed places held at the last look. */
  forgive(isDoomed: (place: string, piece: Piece) => boolean): void {
    for (const piece of this.#pieces) {
      const doomed = piece.places.filter((place) => isDoomed(place, piece));
      if (doomed.length > 0) this.#displaced.add(piece.word);
      if (doomed.length > 0 && doomed.length === piece.places.length) this.#pieces.delete(piece);
    }
  }

  /** Notes that some runs' work, even what they have yet to write, has been carried off. It must still exist. */
  displace(isHit: (author: Author) => boolean): void {
    for (const { run } of this.#authors.filter(isHit)) this.#displaced.add(run);
  }

  /** Work that lies somewhere on a disk is of little use if its task's next run starts without it. */
  checkSeen(task: string, run: string, seen: string): void {
    const words = new Set(wordsIn(seen));
    for (const piece of this.#pieces) {
      const isOwed = piece.task === task && piece.run !== run;
      if (!isOwed || words.has(piece.word) || this.#displaced.has(piece.run) || this.#displaced.has(piece.word))
        continue;
      throw new Violation("astray", `${run} did not see ${piece.word}, which is in ${piece.places.join(", ")}`);
    }
  }

  async #search(): Promise<Map<string, string[]>> {
    const places = new Map<string, string[]>();
    const add = (word: string, place: string) => places.set(word, [...new Set(places.get(word)).add(place)]);
    const grep = "grep -rIos --exclude-dir=.git --exclude-dir=clones --exclude-dir=logs 'WORK_\\w*' $1 || true";
    for (const line of linesOf(await sh(grep, this.#disks))) {
      const at = line.lastIndexOf(":");
      add(line.slice(at + 1), line.slice(0, at));
    }
    // A commit counts only while something leads to it.
    for (const pack of linesOf(await sh("find $1 -type d -path '*/objects/pack' 2>/dev/null || true", this.#disks))) {
      const gitDir = dirname(dirname(pack));
      for (const word of wordsIn(await sh("git --git-dir=$1 log --all --patch --format=%s || true", gitDir)))
        add(word, gitDir);
    }
    return places;
  }
}
