import type { ProcessIdentity, Program } from "../../machines/run/runner.ts";
import { createOnce, readText } from "./files.ts";
import { keyOf, paths } from "./layout.ts";

/** A runner's hold on its directory. It lasts as long as the process does. */
export interface Seat {
  readonly process: ProcessIdentity;
  readonly program: Program;
}

/** Every runner that has held the directory, oldest first. Only the last can be alive. */
export function seats(directory: string): Seat[] {
  const taken: Seat[] = [];
  for (;;) {
    const text = readText(paths.seat(directory, taken.length));
    if (text === null) return taken;
    taken.push(JSON.parse(text) as Seat);
  }
}

/** Whether this runner holds the directory, or once did. */
export function wasSeated(directory: string, runner: ProcessIdentity): boolean {
  return seats(directory).some((seat) => keyOf(seat.process) === keyOf(runner));
}

/** Where a runner's files are: in its directory, or where that was set aside. Null if they are gone. */
export function homeOf(directory: string, runner: ProcessIdentity): string | null {
  if (wasSeated(directory, runner)) return directory;
  const archive = paths.archive(directory, runner);
  return wasSeated(archive, runner) ? archive : null;
}

/**
 * Takes the directory after `earlier` runners, the last of which is dead. Seats are numbered and never reused, so there
 * is no stale lock to break: rivals race to create the same next file, and one of them wins.
 */
export function takeSeat(directory: string, earlier: number, seat: Seat): boolean {
  return createOnce(paths.seat(directory, earlier), JSON.stringify(seat));
}
