import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";

/** JSON with its keys in order, so that equal values compare and hash alike. */
export function canonical(value: unknown): string {
  return JSON.stringify(value, (_key, part: unknown) =>
    part === null || typeof part !== "object" || Array.isArray(part)
      ? part
      : Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1))),
  );
}

export function digest(value: unknown): string {
  return bytesToHex(sha256(utf8ToBytes(canonical(value))));
}

/** An id that follows from its parts, so that a repeat arrives at the same one. */
export function derivedId(prefix: string, ...parts: readonly unknown[]): string {
  return `${prefix}_${digest(parts).slice(0, 20)}`;
}
