import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { existsSync } from "node:fs";
import type { ProcessIdentity } from "../../machines/run/runner.ts";
import { createOnce, list } from "./files.ts";
import { paths } from "./layout.ts";

/** A secret that cannot be guessed. */
export function newToken(): string {
  return randomBytes(32).toString("base64url");
}

/** Compares secrets in constant time. */
export function sameToken(given: string, expected: string): boolean {
  const hash = (text: string) => createHash("sha256").update(text).digest();
  return timingSafeEqual(hash(given), hash(expected));
}

/** Withdraws a runner's right to take work. It is a file apart, so the record keeps a single writer. */
export function revoke(directory: string, runner: ProcessIdentity): void {
  createOnce(paths.revoked(directory, runner), "");
}

/** Whether `revoke` was called for this runner. */
export function isRevoked(directory: string, runner: ProcessIdentity): boolean {
  return existsSync(paths.revoked(directory, runner));
}

/** How many of the directory's runners were revoked. An agreement from an earlier epoch is void. */
export function revocationEpoch(directory: string): number {
  return list(directory).filter((name) => name.endsWith(".revoked")).length;
}
