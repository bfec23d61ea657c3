import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Schedule from "effect/Schedule";
import { awaitWithin } from "../../actors/latches.ts";
import type { Found } from "../../actors/loading.ts";
import { Signals } from "../../actors/signals.ts";
import { Steps } from "../../actors/steps.ts";
import type { Fx } from "../../errors.ts";
import { MoorlineError } from "../../errors.ts";
import { delays, pacing } from "../../limits.ts";
import { backoff } from "../../machines/core/backoff.ts";
import type { Lifecycles } from "../../machines/core/lifecycle.ts";
import { Database } from "../../sql/database.ts";
import type { Key } from "../../sql/statement.ts";
import { find } from "./read.ts";
import { summarize } from "./summary.ts";
import { Summary } from "./view.ts";

/** An entity that a waiter was waiting for. If this process has just committed it, all else that was written comes too. */
export type Arrival = Found & { readonly passed: ReadonlySet<string>; readonly written?: readonly Found[] | undefined };

/** Reads an entity after each change to it, until `isDone`. That is also told the statuses that it has passed through. */
export type Until = (key: Key, isDone: (found: Found, passed: ReadonlySet<string>) => boolean) => Fx<Arrival>;

export const whileDatabaseIsAway = {
  while: (error: MoorlineError): boolean => error.retryable,
  schedule: Schedule.spaced(pacing.lastRecheckMs),
};

export const makeUntil: Effect.Effect<Until, never, Database | Signals | Steps> = Effect.gen(function* () {
  const { run } = yield* Database;
  const signals = yield* Signals;
  const { load, recent } = yield* Steps;

  return (key, isDone) =>
    Effect.gen(function* () {
      const from = { tenant: key.tenant, run, load };
      const passed = new Set<string>();
      // A process that has never listened does not start to for an entity that is there already.
      if (signals.state() === "idle") {
        const found = yield* find(from, key);
        if (isDone(found, passed)) return { ...found, passed };
      }

      const changed = Latch.makeUnsafe();
      const arrived = Latch.makeUnsafe();
      let arrival: Arrival | undefined;
      yield* signals.watch(key, (status, written) => {
        if (status !== null) passed.add(status);
        const own = written?.find(({ row }) => row.kind === key.kind && row.id === key.id);
        if (own !== undefined && isDone(own, passed)) arrival ??= { ...own, passed, written };
        if (arrival !== undefined) arrived.openUnsafe();
        if (own === undefined || arrival !== undefined) changed.openUnsafe();
      });
      const remembered = recent.get(key.tenant, key);
      if (remembered?.isInHand && !isDone(remembered, passed)) yield* awaitWithin(changed, pacing.localWaitMs);
      // Marking a row is a write, which one that is known to be there already is spared.
      let watch: true | undefined = remembered && isDone(remembered, passed) ? undefined : true;

      for (let reads = 0, unmarked = 0; arrival === undefined; reads++) {
        changed.closeUnsafe();
        const reading = find(from, key, watch);
        // The notification of a local commit can come before that commit's own answer does.
        const found = yield* reads > 0
          ? Effect.raceFirst(Effect.retry(reading, whileDatabaseIsAway), Effect.as(arrived.await, null))
          : reading;
        if (found === null) continue;
        if (isDone(found, passed)) return { ...found, passed };
        // A row that is being changed cannot be marked, and if that change is rolled back, nobody is told.
        const recheckMs = watch ? backoff("", ++unmarked, pacing.firstRecheckMs, pacing.lastRecheckMs) : 0;
        if (found.row.watched || watch) yield* awaitWithin(changed, found.row.watched ? Infinity : recheckMs);
        watch = true;
      }
      return arrival;
    }).pipe(Effect.scoped);
});

/** Waits a while for an entity to come to rest or get stuck. With no supervisor to act on it, the answer is null. */
export function untilSettled(
  until: Until,
  lifecycles: Lifecycles,
  key: Key,
): Fx<(Found & Pick<Summary, "wait">) | null> {
  const withWait = (found: Found) => ({
    ...found,
    wait: summarize(lifecycles, found.row, found.circumstances, found.entity).wait,
  });
  const settled = until(key, (found) => withWait(found).wait?.stuck ?? true);
  return Effect.map(Effect.timeoutOption(settled, delays.collectWaitMs), (found) =>
    found._tag === "None" ? null : withWait(found.value),
  );
}
