import * as Schedule from "effect/Schedule";
import { pacing } from "../limits.ts";

/** How to try again while the database is away. */
export const reconnecting: Schedule.Schedule<unknown> = Schedule.jittered(
  Schedule.min([Schedule.exponential(pacing.firstReconnectMs), Schedule.spaced(pacing.lastReconnectMs)]),
);
