import type { ProcessIdentity, Program } from "../../machines/run/runner.ts";
import { liveness } from "../../process/identity.ts";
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

/** The runner that holds the directory, unless it is known to be dead. */
export function occupant(directory: string): Seat | null {
  const last = seats(directory).at(-1);
  return last && liveness(last.process) !== "dead" ? last : null;
}

/** Whether this runner holds the directory, or once did. */
export function wasSeated(directory: string, runner: ProcessIdentity): boolean {
  return seats(directory).some((seat) => keyOf(seat.process) === keyOf(runner));
}

/**
 * Takes the directory if its last runner is dead. Seats are numbered and never reused, so there is no stale lock to
 * break: rivals race to create the same next file, and one of them wins.
 */
export function takeSeat(directory: string, seat: Seat): boolean {
  const taken = seats(directory);
  const last = taken.at(-1);
  if (last && liveness(last.process) !== "dead") return false;
  return createOnce(paths.seat(directory, taken.length), JSON.stringify(seat));
}
