import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as FiberMap from "effect/FiberMap";
import * as Latch from "effect/Latch";
import * as Metric from "effect/Metric";
import * as Scope from "effect/Scope";
import { firstLineOf } from "../causes.ts";
import { Config } from "../config.ts";
import type { Fx } from "../errors.ts";
import { limits, pacing } from "../limits.ts";
import { backoff } from "../machines/core/backoff.ts";
import type { Entity } from "../machines/core/entity.ts";
import type { Unreadable } from "../machines/core/snapshot.ts";
import type { Release } from "../sql/claims.ts";
import { release } from "../sql/claims.ts";
import { renew } from "../sql/routines/renew.ts";
import { supervised } from "../troubles.ts";
import type { Ending, Surroundings } from "./actor.ts";
import { Actor } from "./actor.ts";
import type { Claim } from "./claim.ts";
import { metrics } from "./metrics.ts";

/** A node's actors: it starts them, keeps their claims alive, and deals with their faults. */
export interface ActorSet {
  /** By the epoch of their claim. */
  readonly actors: ReadonlyMap<number, Actor>;
  readonly fibers: FiberMap.FiberMap<number>;
  /** `askedAt` is when the claim was asked for, by the monotonic clock. */
  readonly start: (claim: Claim, entity: Entity | Unreadable, askedAt: number, isTakeover?: boolean) => void;
  /** Passes a poke on to its actor, even if the claim that it names is still on its way here. */
  readonly poke: (epoch: number) => void;
  /** Whether any actor is doing more than waiting for news, or for a call that is `excused`. */
  readonly isBusy: (excused?: (claim: Claim) => boolean) => boolean;
  /** Gives calls in flight a bounded time to finish, then stops every actor and hands its claim back. */
  readonly dismiss: Effect.Effect<void>;
}

type Legacy = Pick<Claim, "strikes" | "interrupted">;

function releaseOf({ tenant, kind, id, epoch }: Claim, { strikes, interrupted }: Legacy): Release {
  return { tenant, kind, id, epoch, strikes, delayMs: 0, cause: null, doubt: interrupted };
}

export const makeActorSet: (around: Surroundings) => Effect.Effect<ActorSet, never, Config | Scope.Scope> =
  Effect.fnUntraced(function* (around) {
    const { claimTtlMs: ttlMs, shutdownGraceMs } = yield* Config;
    const { node, run } = around;
    const actors = new Map<number, Actor>();
    const fibers = yield* FiberMap.make<number>();
    const fork = yield* FiberMap.runtime(fibers)<never>();
    /** The latest pokes that found no actor. Most are for other nodes. */
    const strayPokes = new Set<number>();
    const occupied = Latch.makeUnsafe();
    const oneEnded = Latch.makeUnsafe();
    // A margin, so that an actor has stopped before another node can take its claim.
    const lifeMs = ttlMs * 0.9;

    const giveUp = (terms: Release) => Effect.ignore(run(release, [terms]));

    /** Jitter parts the work that kills a process from the neighbours that only died with it. */
    const setBack = Effect.fnUntraced(function* (claim: Claim, legacy: Legacy, cause: string) {
      const { tenant, kind, id } = claim;
      const parked = legacy.strikes >= limits.strikesMax;
      const line = Effect.logError(`${parked ? "parked" : "will restart"}: ${cause}`);
      yield* Effect.annotateLogs(line, { tenant, kind, id });
      yield* Metric.update(parked ? metrics.parked : metrics.restarts, 1);
      const delayMs = parked ? null : backoff(id, legacy.strikes, pacing.firstStrikeMs, pacing.lastStrikeMs);
      yield* giveUp({ ...releaseOf(claim, legacy), cause: cause.toWellFormed().replaceAll("\0", ""), delayMs });
    });

    const leaveUnread = (claim: Claim, legacy: Legacy, { unreadable, why }: Unreadable) =>
      unreadable === "corrupt"
        ? setBack(claim, { ...legacy, strikes: limits.strikesMax }, why)
        : giveUp({ ...releaseOf(claim, legacy), newerThan: node.lifecycleOf(claim).format });

    const host = (
      claim: Claim,
      entity: Entity | Unreadable,
      askedAt: number,
      isTakeover: boolean,
    ): Fx<Ending | void> => {
      if (isTakeover && claim.strikes > 1)
        return setBack(claim, claim, `${claim.strikes} nodes in a row died or stalled while working on it`);
      if ("unreadable" in entity) return leaveUnread(claim, claim, entity);
      const actor = new Actor(around, claim, entity, askedAt + lifeMs);
      actors.set(claim.epoch, actor);
      if (strayPokes.delete(claim.epoch)) actor.poke();
      occupied.openUnsafe();
      return Effect.flatMap(
        actor.run(),
        (ending): Effect.Effect<Ending | void> =>
          typeof ending === "string" ? Effect.succeed(ending) : leaveUnread(claim, actor.legacy("crash"), ending),
      );
    };

    const strike = (claim: Claim, cause: Cause.Cause<unknown>) => {
      if (Cause.hasInterruptsOnly(cause)) return Effect.void;
      const { tenant, kind, id, epoch } = claim;
      const defect = Cause.squash(cause);
      node.report(defect, { during: `the actor of a ${kind}`, tenant, id });
      const { strikes, interrupted } = actors.get(epoch)?.legacy("crash") ?? claim;
      return setBack(claim, { strikes: strikes + 1, interrupted }, firstLineOf(defect));
    };

    const start: ActorSet["start"] = (claim, entity, askedAt, isTakeover = false) => {
      const { epoch } = claim;
      const life = Effect.catchCause(
        Effect.suspend(() => host(claim, entity, askedAt, isTakeover)),
        (cause) => strike(claim, cause),
      );
      fork(epoch, life).addObserver((exit) => {
        actors.delete(epoch);
        oneEnded.openUnsafe();
        if (exit._tag === "Failure" || exit.value !== "let go") around.onUncertain();
        around.onRest();
      });
    };

    const poke = (epoch: number) => {
      const actor = actors.get(epoch);
      if (actor !== undefined) return actor.poke();
      // One that is dropped here only waits for the claim's first renewal.
      if (strayPokes.size >= pacing.recentMax) strayPokes.clear();
      strayPokes.add(epoch);
    };

    const renewAll = Effect.gen(function* () {
      const asked = [...actors.values()];
      if (asked.length === 0) return;
      const askedAt = node.uptime();
      const claims = asked.map(({ claim: { tenant, kind, id, epoch } }) => ({ tenant, kind, id, epoch }));
      const { now, held } = yield* run(renew, { ttlMs, claims });
      node.syncClock(now, askedAt);
      const found = new Map(held?.map((row) => [row.epoch, row]));
      for (const actor of asked) {
        const row = found.get(actor.claim.epoch);
        if (row?.renewed) actor.extendTo(askedAt + lifeMs);
        if (row === undefined || row.version > actor.version) actor.poke();
      }
    });

    const stopOverdue = Effect.sync(() => {
      for (const [epoch, fiber] of fibers) if (actors.get(epoch)?.isClaimed() === false) fiber.interruptUnsafe();
    });

    /** Runs a duty at intervals while there are claims, and never otherwise. */
    const whileOccupied = (name: string, intervalMs: number, duty: Effect.Effect<void, unknown>) =>
      Effect.gen(function* () {
        if (actors.size === 0) occupied.closeUnsafe();
        yield* occupied.await;
        yield* Effect.sleep(intervalMs);
        yield* Effect.ignore(duty);
      }).pipe((round) => Effect.forkScoped(supervised(name, round)));
    yield* whileOccupied("renewing claims", ttlMs / 5, Effect.timeout(renewAll, ttlMs / 3));
    yield* whileOccupied("expiring claims", ttlMs / 20, stopOverdue);

    /** A fiber with no actor is giving its claim back. */
    const some = (test: (actor: Actor) => boolean) => {
      for (const [epoch] of fibers) {
        const actor = actors.get(epoch);
        if (actor === undefined || test(actor)) return true;
      }
      return false;
    };
    const isBusy: ActorSet["isBusy"] = (excused) =>
      some((actor) => !actor.isResting() || !(actor.isPassive() || excused?.(actor.claim)));

    const callsFinished = Effect.gen(function* () {
      while (some((actor) => !actor.isPassive())) yield* Effect.andThen(oneEnded.close, oneEnded.await);
    });
    const dismiss = Effect.gen(function* () {
      if (shutdownGraceMs > 0) yield* Effect.timeoutOption(callsFinished, shutdownGraceMs);
      const left = [...actors.values()];
      yield* FiberMap.clear(fibers);
      const releases = left.map((actor) => releaseOf(actor.claim, actor.legacy("graceful")));
      if (releases.length > 0) yield* Effect.ignore(Effect.timeout(run(release, releases), ttlMs));
    });

    return { actors, fibers, start, poke, isBusy, dismiss };
  });
