/** A number in [0, 1) that follows from the seed (FNV-1a), since a machine may not roll dice. */
function spread(seed: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < seed.length; index++) hash = Math.imul(hash ^ seed.charCodeAt(index), 0x01000193);
  return (Math.imul(hash ^ (hash >>> 15), 0x85ebca6b) >>> 0) / 2 ** 32;
}

/** The wait after so many failures: exactly `firstMs` after one, then doubling up to `lastMs`, less up to a quarter. */
export function backoff(seed: string, failures: number, firstMs: number, lastMs: number): number {
  if (failures <= 1) return firstMs;
  return Math.round(Math.min(lastMs, firstMs * 2 ** (failures - 1)) * (1 - spread(`${seed}/${failures}`) / 4));
}
