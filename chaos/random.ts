import { createHash } from "node:crypto";

export interface Random {
  chance(probability: number): boolean;
  /** A whole number, `least` and `most` included. */
  between(least: number, most: number): number;
  pick<T>(choices: readonly T[]): T;
}

/** Each name has a stream of its own, so what one task does is not changed by the order in which others draw. */
export function seeded(seed: number, name: string): Random {
  let drawn = 0;
  const next = () => createHash("sha256").update(`${seed}/${name}/${drawn++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (least: number, most: number) => least + Math.floor(next() * (most - least + 1));
  return {
    chance: (probability) => next() < probability,
    between,
    pick: (choices) => choices[between(0, choices.length - 1)]!,
  };
}
