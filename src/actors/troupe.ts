import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Latch from "effect/Latch";
import * as Metric from "effect/Metric";
import type * as Scope from "effect/Scope";
import { firstLineOf } from "../causes.ts";
import { Config } from "../config.ts";
import type { MoorlineError } from "../errors.ts";
import { limits, pacing } from "../limits.ts";
import { backoff } from "../machines/core/backoff.ts";
import type { Kind, Ref } from "../machines/core/entity.ts";
import { needs, parseLane } from "../machines/core/lanes.ts";
import { lifecycles } from "../machines/lifecycles.ts";
import { type Release, release } from "../sql/claims.ts";
import type { ClaimedRow } from "../sql/routines/claim.ts";
import { renew } from "../sql/routines/renew.ts";
import { supervised } from "../troubles.ts";
import { act, type Ending, type Stage, waitFor } from "./actor.ts";
import { type Claim, type Doubt, poke } from "./claim.ts";
import { metrics } from "./metrics.ts";
import { fromRow } from "./rows.ts";

/** A node's actors: it starts them, keeps their claims alive, and deals with their faults. */
export interface Troupe {
  readonly claims: ReadonlyMap<number, Claim>;
  /** `askedAt` is when the claim was asked for, by the monotonic clock. */
  readonly start: (row: ClaimedRow, askedAt: number, announced: Claim["announced"]) => void;
  /** Whether any actor is doing more than waiting for a runner, or for a call that is `excused`. */
  readonly isBusy: (excused?: (ref: Ref) => boolean) => boolean;
  /** Gives calls in flight a bounded time to finish, then stops every actor and hands its claim back. */
  readonly dismiss: Effect.Effect<void>;
}

function releaseOf({ tenant, kind, id, epoch, strikes, doubt, call }: Claim, cutShortBy: Doubt): Release {
  return { tenant, kind, id, epoch, strikes, delayMs: 0, cause: null, doubt: doubt ?? (call && cutShortBy) };
}

export const makeTroupe: (stage: Stage) => Effect.Effect<Troupe, never, Config | Scope.Scope> = Effect.fnUntraced(
  function* (stage) {
    const { claimTtlMs: ttlMs, shutdownGraceMs } = yield* Config;
    const claims = new Map<number, Claim>();
    const occupied = Latch.makeUnsafe();
    const ended = Latch.makeUnsafe();
    // A margin, so that an actor has stopped before another node can take its claim.
    const lifeMs = ttlMs * 0.9;

    const giveUp = (claim: Claim, terms: Partial<Release>) =>
      Effect.ignore(stage.run(release, [{ ...releaseOf(claim, "crash"), ...terms }]));

    /** Jitter parts the work that kills a process from the neighbours that only died with it. */
    const setBack = Effect.fnUntraced(function* (claim: Claim, strikes: number, cause: string) {
      const { tenant, kind, id } = claim;
      const parked = strikes >= limits.strikesMax;
      yield* Effect.annotateLogs(Effect.logError(`${parked ? "parked" : "will restart"}: ${cause}`), {
        tenant,
        kind,
        id,
      });
      yield* Metric.update(parked ? metrics.parked : metrics.restarts, 1);
      const delayMs = parked ? null : backoff(id, strikes, pacing.firstStrikeMs, pacing.lastStrikeMs);
      yield* giveUp(claim, { strikes, cause, delayMs });
    });

    const host = (claim: Claim, row: ClaimedRow): Effect.Effect<Ending | void, MoorlineError> => {
      const { strikes, kind } = claim;
      if (row.takeover && strikes > 1)
        return setBack(claim, strikes, `${strikes} nodes in a row died or stalled while working on it`);
      const conclude = (ending: Ending): Effect.Effect<Ending | void> => {
        if (typeof ending === "string") return Effect.succeed(ending);
        if (ending.unreadable === "corrupt") return setBack(claim, limits.strikesMax, "its snapshot is corrupt");
        return giveUp(claim, { newerThan: lifecycles[kind].format });
      };
      const restored = fromRow(row);
      return "unreadable" in restored ? conclude(restored) : Effect.flatMap(act(stage, claim, restored), conclude);
    };

    const start: Troupe["start"] = (row, askedAt, announced) => {
      const { tenant, id, epoch, version, strikes } = row;
      const claim: Claim = {
        tenant,
        kind: row.kind as Kind,
        id,
        epoch,
        version,
        strikes,
        doubt: row.doubt as Doubt | null,
        deadline: askedAt + lifeMs,
        announced,
        stale: false,
        resting: false,
        call: null,
        context: null,
        fiber: null,
        bell: Latch.makeUnsafe(),
      };
      claims.set(epoch, claim);
      occupied.openUnsafe();
      const fiber = stage.fork(
        Effect.catchCause(
          Effect.suspend(() => host(claim, row)),
          (cause) => {
            if (Cause.hasInterruptsOnly(cause)) return Effect.void;
            const defect = Cause.squash(cause);
            stage.node.report(defect, { during: `the actor of a ${row.kind}`, tenant, id });
            return setBack(claim, claim.strikes + 1, firstLineOf(defect));
          },
        ),
      );
      claim.fiber = fiber;
      fiber.addObserver((exit) => {
        claims.delete(epoch);
        ended.openUnsafe();
        if (exit._tag === "Failure" || exit.value !== "let go") stage.onUpset();
        stage.onRest();
      });
    };

    const renewAll = Effect.gen(function* () {
      const asked = [...claims.values()];
      if (asked.length === 0) return;
      const askedAt = performance.now();
      const input = { ttlMs, claims: asked.map(({ tenant, kind, id, epoch }) => ({ tenant, kind, id, epoch })) };
      const { now, held } = yield* stage.run(renew, input);
      stage.node.syncClock(now, askedAt);
      const found = new Map(held?.map((row) => [row.epoch, row]));
      for (const claim of asked) {
        const row = found.get(claim.epoch);
        if (row?.renewed) claim.deadline = askedAt + lifeMs;
        if (row === undefined || row.version > claim.version) poke(claim);
      }
    });

    const stopOverdue = Effect.sync(() => {
      const now = performance.now();
      for (const claim of claims.values()) if (now >= claim.deadline) claim.fiber?.interruptUnsafe();
    });

    /** Runs a duty at intervals while there are claims, and never otherwise. */
    const whileOccupied = (name: string, intervalMs: number, duty: Effect.Effect<void, unknown>) =>
      Effect.gen(function* () {
        if (claims.size === 0) occupied.closeUnsafe();
        yield* occupied.await;
        yield* Effect.sleep(intervalMs);
        yield* Effect.ignore(duty);
      }).pipe((round) => Effect.forkScoped(supervised(name, round)));
    yield* whileOccupied("renewing claims", ttlMs / 5, Effect.timeout(renewAll, ttlMs / 3));
    yield* whileOccupied("expiring claims", ttlMs / 20, stopOverdue);

    const isWatching = ({ call }: Claim) => call !== null && parseLane(call.params.lane).need === needs.watch;
    const isBusy: Troupe["isBusy"] = (excused) => {
      for (const claim of claims.values()) {
        if (!claim.resting || claim.bell.isOpen() || !(isWatching(claim) || excused?.(claim))) return true;
      }
      return false;
    };

    const dismiss = Effect.gen(function* () {
      const until = performance.now() + shutdownGraceMs;
      while ([...claims.values()].some((claim) => !isWatching(claim)) && performance.now() < until) {
        ended.closeUnsafe();
        yield* waitFor(ended, until - performance.now());
      }
      const left = [...claims.values()];
      yield* Fiber.interruptAll(left.flatMap(({ fiber }) => fiber ?? []));
      if (left.length === 0) return;
      const handBack = stage.run(
        release,
        left.map((claim) => releaseOf(claim, "graceful")),
      );
      yield* Effect.ignore(Effect.timeout(handBack, ttlMs));
    });

    return { claims, start, isBusy, dismiss };
  },
);
