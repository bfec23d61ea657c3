import type { Pending } from "./entity.ts";
import type { Position } from "./states.ts";

/** XState names an `after` event `xstate.after.<delay>.<state's id>`, and a timer is stored under that name. */
const after = /^xstate\.after\.([^.]+)\./;

/** The delay that an event waited for, or null if it is not a timer's. */
export function delayOf(event: string): string | null {
  return after.exec(event)?.[1] ?? null;
}

/** An event's name as people are shown it. */
export function eventLabel(event: string): string {
  const delay = delayOf(event);
  return delay === null ? event : `after ${delay}`;
}

/** A stored timer follows its delay's name into a state that has been renamed, and is dropped if no active state has it. */
export function rehomeTimers(timers: Pending["timers"], { events }: Position): Pending["timers"] {
  if (Object.keys(timers).every((name) => events.has(name))) return timers;
  return Object.fromEntries(
    Object.entries(timers).flatMap(([name, at]) => {
      const home = events.has(name) ? name : [...events].find((event) => eventLabel(event) === eventLabel(name));
      return home === undefined ? [] : [[home, at]];
    }),
  );
}
