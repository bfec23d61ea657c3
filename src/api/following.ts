import { randomUUID } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Predicate from "effect/Predicate";
import * as Stream from "effect/Stream";
import type { Found, Load } from "../actors/loading.ts";
import type { Signals } from "../actors/signals.ts";
import type { Reader } from "../actors/unit-of-work.ts";
import type { Fx } from "../errors.ts";
import { type MoorlineError, refusal } from "../errors.ts";
import { explain } from "../kinds/core/explain.ts";
import type { OwnKind } from "../kinds/core/own.ts";
import { OwnExplanation } from "../kinds/core/own.ts";
import type { Toolbox } from "../kinds/core/toolbox.ts";
import { whileDatabaseIsAway } from "../kinds/core/until.ts";
import type { Explanation } from "../kinds/index.ts";
import { limits, pacing } from "../limits.ts";
import { backoff } from "../machines/core/backoff.ts";
import { keyOf } from "../machines/core/entity.ts";
import type { Kind } from "../machines/core/protocols.ts";
import { self } from "../process/identity.ts";
import { parse } from "../scalars.ts";
import { recordFollower } from "../sql/followers.ts";
import { openWriters } from "../sql/reads.ts";
import { writeSetting } from "../sql/settings.ts";
import type { CallOptions } from "../sql/transaction.ts";
import { supervised } from "../troubles.ts";
import { checkStatuses } from "./entities.ts";
import * as inputs from "./inputs.ts";
import { kindNamed, named, Registry } from "./registry.ts";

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

export type OwnWaitTarget<K extends OwnKind> = {
  readonly kind: K;
  readonly id: string;
  readonly status: string | readonly string[];
};

export interface Following {
  /** Waits, without polling, until an entity has a status. Fails as `conflict` if it ends with another. */
  readonly waitFor: {
    <K extends OwnKind>(target: OwnWaitTarget<K>, options?: Outside): Fx<OwnExplanation<K>>;
    <K extends Kind>(target: WaitTarget<K>, options?: Outside): Fx<Explanation<K>>;
  };
  /** Every change in the tenant, as it commits. For at-least-once delivery, use hooks instead. */
  readonly follow: (options?: Outside) => Stream.Stream<Change, MoorlineError>;
}

/** Asks until the answer is yes. It is for waiting on someone's transaction, whose end may notify nobody. */
const recheck = Effect.fnUntraced(function* (hasEnded: Fx<boolean>) {
  for (let tries = 1; !(yield* hasEnded); tries++)
    yield* Effect.sleep(backoff("", tries, pacing.firstRecheckMs, pacing.lastRecheckMs));
});

/** A reader that asks the database only for what this process has not just written. */
function knowing(from: Reader, written: readonly Found[] = []): Reader {
  const load: Load = (wanted) => {
    const known = wanted.flatMap((ref) => written.find(({ row }) => keyOf(row) === keyOf(ref)) ?? []);
    return known.length === wanted.length ? Effect.succeed(known) : from.load(wanted);
  };
  return { ...from, load };
}

export function makeFollowing(tools: Toolbox, registry: Registry["Service"], signals: Signals["Service"]): Following {
  const {
    gateway: { reader },
    database,
    until,
    node,
  } = tools;

  const waitFor = Effect.fnUntraced(function* (input: unknown, options?: Outside) {
    const { kind, id, status } = yield* parse(inputs.WaitFor, named(input));
    const { lifecycle, view, awaitsEnd } = yield* kindNamed(registry, kind);
    if (status === undefined && !awaitsEnd) {
      const known = lifecycle.statuses.join(", ");
      return yield* refusal("invalid_input", `status: is required for every kind but run; give any of ${known}`);
    }
    const wanted = [status ?? []].flat();
    yield* checkStatuses(lifecycle, wanted);
    const from = yield* reader(options && { ...options, transaction: undefined });
    const isOver = ({ entity }: Found) => entity.tags.includes("ended");
    const isThere = (found: Found, passed: ReadonlySet<string>) =>
      wanted.length === 0 ? isOver(found) : wanted.some((one) => one === found.entity.status || passed.has(one));
    const found = yield* until(
      { tenant: from.tenant, kind, id },
      (seen, passed) => isThere(seen, passed) || isOver(seen),
    );
    const explaining = Effect.suspend(() => explain(knowing(from, found.written), view, found));
    const explained = yield* Effect.catchIf(explaining, whileDatabaseIsAway.while, () =>
      Effect.retry(explaining, whileDatabaseIsAway),
    );
    if (isThere(found, found.passed)) return explained;
    const why =
      Predicate.hasProperty(explained, "detail") && typeof explained.detail === "string" ? `: ${explained.detail}` : "";
    return yield* refusal("conflict", `${kind} ${id} has ended as ${found.entity.status}${why}`);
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
        waiting.push({ type: "change", kind: signal.kind as Kind, id: signal.id, status: signal.status });
      if (waiting.length > 0) ready.openUnsafe();
      // Only traffic renews the record, so a quiet database stays quiet. Its expiry is announced as a resync.
      const mayHaveExpired = signal.type === "resync" && signals.state() === "listening";
      if (mayHaveExpired || node.uptime() > renewAt) renewal.openUnsafe();
    });

    // Writers announce every change only while a follower is on record.
    const name = `follower/${JSON.stringify({ ...self(), instance: randomUUID() })}` as const;
    const record = Effect.suspend(() => {
      renewal.closeUnsafe();
      renewAt = node.uptime() + pacing.followerMs / 2;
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
