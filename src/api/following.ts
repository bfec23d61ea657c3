import { randomUUID } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Schedule from "effect/Schedule";
import * as Stream from "effect/Stream";
import type { Toolbox } from "../actors/handlers/handler.ts";
import type { Signals } from "../actors/signals.ts";
import { type MoorlineError, refusal } from "../errors.ts";
import { limits, pacing } from "../limits.ts";
import { backoff } from "../machines/core/backoff.ts";
import type { Kind } from "../machines/core/entity.ts";
import { lifecycles } from "../machines/lifecycles.ts";
import { self } from "../process/identity.ts";
import { recordFollower } from "../sql/followers.ts";
import { markWatched, openWriters } from "../sql/reads.ts";
import { writeSetting } from "../sql/settings.ts";
import { supervised } from "../troubles.ts";
import { checkStatuses } from "./entities.ts";
import { explain } from "./explain.ts";
import type { Fx, Gateway } from "./gateway.ts";
import * as inputs from "./inputs.ts";
import { parse } from "./scalars.ts";
import type { CallOptions } from "./transaction.ts";
import type { Explanation } from "./views.ts";

/** A committed change. `resync` comes first, and whenever changes may have been missed: read afresh what you show. */
export type Change =
  | { readonly type: "change"; readonly kind: Kind; readonly id: string; readonly status: string }
  | { readonly type: "resync" };

type Outside = Omit<CallOptions, "transaction">;

/** One status of a kind, or any of several. */
type Wanted<K extends Kind> = Explanation<K>["status"] | readonly Explanation<K>["status"][];

/** What to wait for. Only a run may go without a status, which waits for its end. */
export type WaitTarget<K extends Kind> = { readonly kind: K; readonly id: string } & ([K] extends ["run"]
  ? { readonly status?: Wanted<K> | undefined }
  : { readonly status: Wanted<K> });

export interface Following {
  /** Waits, without polling, until an entity has a status. Fails as `conflict` if it ends with another. */
  readonly waitFor: <K extends Kind>(target: WaitTarget<K>, options?: Outside) => Fx<Explanation<K>>;
  /** Every change in the tenant, as it commits. For at-least-once delivery, use hooks instead. */
  readonly follow: (options?: Outside) => Stream.Stream<Change, MoorlineError>;
}

/** Whether it has come as far as it will by itself. */
function isOver(found: Explanation): boolean {
  if (found.kind === "run") return found.state.includes("work.ended");
  return found.wait === null;
}

const canMoveAgain: readonly Kind[] = ["task", "monitor", "source", "workspace"];

/** Reads an entity after each change to it, until `isDone`. That is also told the statuses that it has passed through. */
export type Until = <K extends Kind>(
  key: { readonly tenant: string; readonly kind: K; readonly id: string },
  isDone: (found: Explanation, passed: ReadonlySet<string>) => boolean,
) => Fx<Explanation<K>>;

/** Asks until the answer is yes. It is for waiting on someone's transaction, whose end may notify nobody. */
const recheck = Effect.fnUntraced(function* (hasEnded: Fx<boolean>) {
  for (let tries = 1; !(yield* hasEnded); tries++)
    yield* Effect.sleep(backoff("", tries, pacing.firstRecheckMs, pacing.lastRecheckMs));
});

export function makeUntil({ database: { run } }: Toolbox, signals: Signals["Service"]): Until {
  return ({ tenant, kind, id }, isDone) =>
    Effect.gen(function* () {
      const changed = Latch.makeUnsafe();
      const passed = new Set<string>();
      const listen = signals.subscribe((signal) => {
        const ours = signal.type === "change" && signal.tenant === tenant && signal.kind === kind && signal.id === id;
        if (ours) passed.add(signal.status);
        if (ours || signal.type === "resync") changed.openUnsafe();
      });
      for (let watching = false; ; watching = true) {
        changed.closeUnsafe();
        const reading = explain({ tenant, run }, { kind, id });
        const found = yield* watching ? Effect.retry(reading, whileDatabaseIsAway) : reading;
        if (isDone(found, passed)) return found;
        yield* watching ? changed.await : Effect.andThen(listen, recheck(run(markWatched, { tenant, kind, id })));
      }
    }).pipe(Effect.scoped);
}

const whileDatabaseIsAway = {
  while: (error: MoorlineError) => error.retryable,
  schedule: Schedule.spaced(pacing.lastRecheckMs),
};

export function makeFollowing(
  { reader }: Gateway,
  { database }: Toolbox,
  signals: Signals["Service"],
  until: Until,
): Following {
  const waitFor = Effect.fnUntraced(function* (input: unknown, options?: Outside) {
    const { kind, id, status } = yield* parse(inputs.WaitFor, input);
    if (status === undefined && kind !== "run") {
      const known = lifecycles[kind].statuses.join(", ");
      return yield* refusal("invalid_input", `status: is required for every kind but run; give any of ${known}`);
    }
    const wanted = [status ?? []].flat();
    yield* checkStatuses(kind, wanted);
    const { tenant } = yield* reader(options);
    let arrived = false;
    const found = yield* until({ tenant, kind, id }, (seen, passed) => {
      arrived = wanted.length === 0 ? isOver(seen) : wanted.some((one) => one === seen.status || passed.has(one));
      return arrived || (isOver(seen) && !canMoveAgain.includes(kind));
    });
    if (arrived) return found;
    const why = found.kind === "run" && found.detail !== null ? `: ${found.detail}` : "";
    return yield* refusal("conflict", `${kind} ${id} has ended as ${found.status}${why}`);
  });

  const follow = Effect.fnUntraced(function* (options?: Outside) {
    const { tenant } = yield* reader(options);
    const ready = Latch.makeUnsafe(true);
    let waiting: Change[] = [{ type: "resync" }];
    const resync = () => {
      waiting = [{ type: "resync" }];
      ready.openUnsafe();
    };
    const renewal = Latch.makeUnsafe();
    let renewAt = Infinity;
    yield* signals.subscribe((signal) => {
      if (signal.type === "resync" || waiting.length >= limits.followBufferMax) resync();
      else if (signal.type === "change" && signal.tenant === tenant)
        waiting.push({ type: "change", kind: signal.kind, id: signal.id, status: signal.status });
      if (waiting.length > 0) ready.openUnsafe();
      // Only traffic renews the record, so a quiet database stays quiet. Its expiry is announced as a resync.
      const mayHaveExpired = signal.type === "resync" && signals.state() === "listening";
      if (mayHaveExpired || performance.now() > renewAt) renewal.openUnsafe();
    });

    // Writers announce every change only while a follower is on record.
    const name = `follower/${JSON.stringify({ ...self(), instance: randomUUID() })}` as const;
    const record = Effect.suspend(() => {
      renewal.closeUnsafe();
      renewAt = performance.now() + pacing.followerMs / 2;
      return database.run(recordFollower, { name, lifeMs: pacing.followerMs });
    });
    yield* Effect.acquireRelease(record, () => Effect.ignore(database.run(writeSetting, { name, value: null })));
    // Whoever had written before that will commit unannounced.
    const outlast = (unaware: readonly string[]) =>
      recheck(
        Effect.map(database.run(openWriters, null), (open) => !open.some((writer) => unaware.includes(writer))),
      ).pipe(Effect.ignore, Effect.map(resync));
    const unaware = yield* database.run(openWriters, null);
    if (unaware.length > 0) yield* Effect.forkScoped(outlast(unaware));
    const renew = Effect.gen(function* () {
      if (!(yield* record)) yield* Effect.flatMap(database.run(openWriters, null), outlast);
    }).pipe(Effect.retry(whileDatabaseIsAway), Effect.orDie);
    yield* Effect.forkScoped(supervised("following", Effect.andThen(renewal.await, renew)));

    const take = Effect.map(ready.await, () => {
      ready.closeUnsafe();
      return waiting.splice(0);
    });
    return Stream.flattenIterable(Stream.fromEffectRepeat(take));
  }, Stream.unwrap);

  return { waitFor: waitFor as Following["waitFor"], follow };
}
