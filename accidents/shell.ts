import { execFile } from "node:child_process";
import { devNull } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

/** What a check has found, as opposed to a fault of this program's own. */
export class Violation extends Error {
  constructor(kind: "lost" | "astray" | "stuck" | "failed" | "crashed" | "leaked", detail: string) {
    super(`${kind}: ${detail}`);
  }
}

export const patienceMs = 60_000;

export const env = {
  PATH: process.env.PATH,
  GIT_CONFIG_GLOBAL: devNull,
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_AUTHOR_NAME: "Person",
  GIT_AUTHOR_EMAIL: "person@example.com",
  GIT_COMMITTER_NAME: "Person",
  GIT_COMMITTER_EMAIL: "person@example.com",
};

/** Runs a script, with `words` as its `$1` and so on. It stops at the first command that fails. */
export async function sh(script: string, ...words: string[]): Promise<string> {
  return (await promisify(execFile)("sh", ["-ec", script, "sh", ...words], { env, cwd: "/" })).stdout.trim();
}

export const succeeds = (work: Promise<unknown>): Promise<boolean> =>
  work.then(
    () => true,
    () => false,
  );

/** Whether something came to hold in time. */
export async function within(ms: number, holds: () => boolean | Promise<boolean>): Promise<boolean> {
  for (const end = performance.now() + ms; !(await holds()); await sleep(100))
    if (performance.now() > end) return false;
  return true;
}
