import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Schedule from "effect/Schedule";
import { Signals } from "../../actors/signals.ts";
import type { Fx } from "../../errors.ts";
import { MoorlineError } from "../../errors.ts";
import { delays, pacing } from "../../limits.ts";
import { backoff } from "../../machines/core/backoff.ts";
import type { Lifecycles } from "../../machines/core/lifecycle.ts";
import { Database } from "../../sql/database.ts";
import { markWatched } from "../../sql/reads.ts";
import type { Key } from "../../sql/statement.ts";
import type { Found } from "./read.ts";
import { find } from "./read.ts";
import { summarize } from "./summary.ts";
import { Summary } from "./view.ts";

/** Reads an entity after each change to it, until `isDone`. That is also told the statuses that it has passed through. */
export type Until = (key: Key, isDone: (found: Found, passed: ReadonlySet<string>) => boolean) => Fx<Found>;

/** Asks until the answer is yes. It is for waiting on someone's transaction, whose end may notify nobody. */
export const recheck = Effect.fnUntraced(function* (hasEnded: Fx<boolean>) {
  for (let tries = 1; !(yield* hasEnded); tries++)
    yield* Effect.sleep(backoff("", tries, pacing.firstRecheckMs, pacing.lastRecheckMs));
});

export const whileDatabaseIsAway = {
  while: (error: MoorlineError): boolean => error.retryable,
  schedule: Schedule.spaced(pacing.lastRecheckMs),
};

export function makeUntil({ run }: Database["Service"], lifecycles: Lifecycles, signals: Signals["Service"]): Until {
  return ({ tenant, kind, id }, isDone) =>
    Effect.gen(function* () {
      const changed = Latch.makeUnsafe();
      const passed = new Set<string>();
      const listen = signals.watch({ tenant, kind, id }, (status) => {
        if (status !== null) passed.add(status);
        changed.openUnsafe();
      });
      for (let watching = false; ; watching = true) {
        changed.closeUnsafe();
        const reading = find({ tenant, run, lifecycles }, { kind, id });
        const found = yield* watching ? Effect.retry(reading, whileDatabaseIsAway) : reading;
        if (isDone(found, passed)) return found;
        yield* watching ? changed.await : Effect.andThen(listen, recheck(run(markWatched, { tenant, kind, id })));
      }
    }).pipe(Effect.scoped);
}

/** Waits a while for an entity to come to rest or get stuck. With no supervisor to act on it, the answer is null. */
export function untilSettled(
  until: Until,
  lifecycles: Lifecycles,
  key: Key,
): Fx<(Found & Pick<Summary, "wait">) | null> {
  const withWait = (found: Found) => ({ ...found, wait: summarize(lifecycles, found.row, found.circumstances).wait });
  const settled = until(key, (found) => withWait(found).wait?.stuck ?? true);
  return Effect.map(Effect.timeoutOption(settled, delays.collectWaitMs), (found) =>
    found._tag === "None" ? null : withWait(found.value),
  );
}
