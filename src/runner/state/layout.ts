import { join, resolve } from "node:path";
import { digest } from "../../machines/core/digest.ts";
import type { ProcessIdentity } from "../../machines/run/runner.ts";

/** A short name for one runner process. A successor in the same directory has another. */
export function keyOf(runner: ProcessIdentity): string {
  return digest([runner.host, runner.boot, runner.pid, runner.startedAt]).slice(0, 20);
}

/** Where things are in a runner's state directory. */
export const paths = {
  /** The runner's record, under its stored name. */
  record: (directory: string): string => join(directory, "journal.json"),
  token: (directory: string): string => join(directory, "token"),
  /** There only while a woken command runs. */
  signals: (directory: string): string => resolve(directory, "signals.json"),
  seat: (directory: string, number: number): string => join(directory, `seat.${number}`),
  socket: (directory: string, runner: ProcessIdentity): string => join(directory, `${keyOf(runner)}.sock`),
  warden: (directory: string, runner: ProcessIdentity): string => join(directory, `${keyOf(runner)}.warden`),
  inode: (directory: string, runner: ProcessIdentity): string => join(directory, `${keyOf(runner)}.inode`),
  revoked: (directory: string, runner: ProcessIdentity): string => join(directory, `${keyOf(runner)}.revoked`),
  archiving: (directory: string): string => join(directory, "archiving"),
  clearing: (directory: string): string => join(directory, "clearing"),
  /** Beside the folder that holds all runners' directories. */
  programs: (directory: string): string => resolve(directory, "..", "..", "programs"),
  /** Beside the directory: all that was set aside from it. */
  archives: (directory: string): string => `${resolve(directory)}.aside`,
  archive: (directory: string, runner: ProcessIdentity): string => join(paths.archives(directory), keyOf(runner)),
};
