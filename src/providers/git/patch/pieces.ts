import { limits } from "../../../limits.ts";
import type { Diff } from "../../../machines/workspace/storage.ts";

/** One file's part of a patch. Without `text`, it could not be shown. */
export interface Piece {
  readonly name: string;
  readonly text: string | null;
}

/** As many of `items` as fit in `room`. The largest are left out, so that one huge file hides no other. */
export function fitting<A>(items: readonly A[], sizeOf: (item: A) => number, room: number): Set<A> {
  const kept = new Set<A>();
  let left = room;
  for (const item of items.toSorted((a, b) => sizeOf(a) - sizeOf(b))) {
    left -= sizeOf(item);
    if (left >= 0) kept.add(item);
  }
  return kept;
}

/** Joins what fits within the limit. What is left out is named first, where `git apply` reads nothing. */
export function assemble(pieces: readonly Piece[]): Pick<Diff, "patch" | "truncated"> {
  const namesRoom = limits.risksListedMax * limits.lineCharsMax;
  const whole = pieces.filter(({ text }) => text !== null);
  const kept = fitting(whole, ({ text }) => text?.length ?? 0, limits.patchCharsMax - namesRoom);
  const names = pieces.filter((piece) => !kept.has(piece)).map(({ name }) => JSON.stringify(name).slice(1, -1));
  const more = names.length - limits.risksListedMax;
  const named = more > 0 ? [...names.slice(0, limits.risksListedMax), `${more} more`] : names;
  const texts = whole.filter((piece) => kept.has(piece)).map(({ text }) => text);
  return { patch: [...named.map((name) => `Left out: ${name}\n`), ...texts].join(""), truncated: names.length > 0 };
}
