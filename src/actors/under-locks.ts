import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import * as Semaphore from "effect/Semaphore";
import { Config } from "../config.ts";
import type { Fx } from "../errors.ts";
import { MoorlineError, refusal } from "../errors.ts";
import { pacing } from "../limits.ts";
import { commitOutcome } from "../sql/commit-outcome.ts";
import { Database } from "../sql/database.ts";
import { reconnecting } from "../sql/patience.ts";
import type { Witness } from "./locking-unit.ts";
import { LockingUnit } from "./locking-unit.ts";
import { UnitOfWork } from "./unit-of-work.ts";

export type StepBody<A> = (unit: UnitOfWork) => Fx<A>;

/** Takes a step in a transaction of its own. A command is tried again while rows are locked, and an actor is not. */
type UnderLocks = <A>(tenant: string, body: StepBody<A>, by: "command" | "actor") => Fx<A>;

const onConflict = {
  while: ({ code }: MoorlineError) => code === "transaction_conflict",
  schedule: Schedule.min([Schedule.exponential(pacing.firstRecheckMs), Schedule.spaced(pacing.lastRecheckMs)]).pipe(
    Schedule.jittered,
    Schedule.upTo({ duration: pacing.statementMs }),
  ),
};

export const makeUnderLocks: (
  onCommit: (unit: UnitOfWork, xid: string) => void,
) => Effect.Effect<UnderLocks, never, Config | Database> = Effect.fnUntraced(function* (onCommit) {
  const { claimTtlMs, poolSize, lifecycles } = yield* Config;
  const database = yield* Database;

  /** If this process freezes, Postgres takes its locks back in time for its claims to be taken over. */
  const underLocks = <A>(
    tenant: string,
    body: StepBody<A>,
    idleMs: number,
    onWritten?: (value: A, witness: Witness | null) => void,
  ) =>
    Effect.map(
      database.transaction(
        Effect.fnUntraced(function* ({ run }) {
          const unit = new LockingUnit(lifecycles, tenant, run, { lockMs: pacing.lockPatienceMs, idleMs });
          const value = yield* body(unit);
          const witness = yield* unit.flush();
          onWritten?.(value, witness);
          return { unit, value, witness };
        }),
      ),
      ({ unit, value, witness }) => {
        if (witness !== null) onCommit(unit, witness.xid);
        return value;
      },
    );

  /** Reads what became of a commit that went unanswered. If the database stays away, the outcome stays unknown. */
  const wasCommitted = (witness: Witness, unknown: MoorlineError) =>
    database.run(commitOutcome, witness).pipe(
      Effect.filterOrFail((outcome) => outcome !== "in progress"),
      Effect.retry(reconnecting),
      Effect.timeout(pacing.commitDoubtMs),
      Effect.mapBoth({ onFailure: () => unknown, onSuccess: (outcome) => outcome === "committed" }),
    );

  // A command that waits for a host's lock gives its connection back between tries, and never has the last one.
  const commandConnections = Semaphore.makeUnsafe(Math.max(1, poolSize - 1));
  const commandUnderLocks = <A>(tenant: string, body: StepBody<A>): Fx<A> =>
    Effect.suspend(() => {
      let written: { value: A; witness: Witness | null } | undefined;
      const attempt = underLocks(tenant, body, Math.max(claimTtlMs, pacing.echoMs), (value, witness) => {
        written = { value, witness };
      });
      return Effect.catchIf(
        commandConnections.withPermit(attempt),
        ({ code }) => code === "outcome_unknown",
        (unknown) =>
          Effect.gen(function* () {
            if (written === undefined) return yield* unknown;
            // With no witness it wrote a receipt at most, and so is safe to run again.
            if (written.witness !== null && (yield* wasCommitted(written.witness, unknown))) return written.value;
            return yield* refusal(
              "transaction_conflict",
              "the database lost the transaction as it committed; run it again",
            );
          }),
      );
    }).pipe((attempt) => Effect.catchIf(attempt, onConflict.while, () => Effect.retry(attempt, onConflict)));

  // Half the pool is left for claims, renewals and commands.
  const actorConnections = Semaphore.makeUnsafe(Math.ceil(poolSize / 2));
  const actUnderLocks = <A>(tenant: string, body: StepBody<A>) =>
    actorConnections.withPermit(underLocks(tenant, body, Math.ceil(claimTtlMs / 2)));

  return <A>(tenant: string, body: StepBody<A>, by: "command" | "actor") =>
    by === "command" ? commandUnderLocks(tenant, body) : actUnderLocks(tenant, body);
});
