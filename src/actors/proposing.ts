import * as Effect from "effect/Effect";
import * as Scope from "effect/Scope";
import { Config } from "../config.ts";
import type { Fx } from "../errors.ts";
import type { Entity } from "../machines/core/entity.ts";
import { dueAt } from "../machines/core/entity.ts";
import type { ChangedRow, CommitRow } from "../sql/commit-rows.ts";
import { Database } from "../sql/database.ts";
import type { Claim } from "./claim.ts";
import type { Accepted } from "./committer.ts";
import { makeCommitter } from "./committer.ts";
import { Node } from "./node.ts";
import { OptimisticUnit } from "./optimistic-unit.ts";
import { Recent } from "./recent.ts";
import { Signals } from "./signals.ts";
import { Turns } from "./turns.ts";
import { UnitOfWork } from "./unit-of-work.ts";
import { fullKey } from "./waiters.ts";

/** The supervisor's part in this process's commits. */
interface Taker {
  /** Keeps a place for a call that it would make at once, and returns the means to give that back. */
  readonly reserve: (lane: string, tenant: string) => (() => void) | null;
  readonly start: (claim: Claim, entity: Entity, askedAt: number) => void;
  /** The schedule has changed, and something in it may be due at this time. */
  readonly expect: (dueAt: number) => void;
  /** A claim may have been taken, and its answer lost. */
  readonly onUncertain: () => void;
}

/** What came of a step that was sent to the shared commit, or the entity that it must first wait for. */
export type Proposed = "written" | "refused" | { readonly behind: string };

export interface Proposing {
  readonly turns: Turns;
  readonly propose: (unit: OptimisticUnit, hasTurn: boolean) => Fx<Proposed>;
  /** Spreads the news of a commit that this process made under locks. */
  readonly noteLocked: (unit: UnitOfWork, xid: string) => void;
  /** Until the scope closes, work that the supervisor can do is claimed in the commit that makes it. */
  readonly takeWith: (taker: Taker) => Effect.Effect<void, never, Scope.Scope>;
}

const isChange = (row: CommitRow): row is ChangedRow => "version" in row;

export const makeProposing: (
  recent: Recent,
) => Effect.Effect<Proposing, never, Config | Database | Node | Signals | Scope.Scope> = Effect.fnUntraced(
  function* (recent) {
    const signals = yield* Signals;
    const submit = yield* makeCommitter;
    const turns = new Turns();
    let taker: Taker | null = null;

    /** Remembers what was written, starts the actors of what was claimed, and tells whoever waits for any of it. */
    const spread = (
      unit: OptimisticUnit,
      changed: readonly ChangedRow[],
      { xid, now, askedAt, epochs }: NonNullable<Accepted>,
      by: Taker | null,
    ) => {
      const { tenant } = unit;
      const isInHand = changed.some((row) => row.keep || (row.take && epochs.has(fullKey(row))));
      const written = recent.noteWritten(unit, xid, isInHand);
      return () => {
        for (const row of changed) {
          const { kind, id, lane, due } = row;
          if (row.frees && unit.moment.gates) taker?.expect(now);
          const epoch = row.take && epochs.get(fullKey(row));
          if (epoch)
            by?.start(
              { tenant, kind, id, epoch, strikes: 0, interrupted: null },
              unit.cascade.held(row) as Entity,
              askedAt,
            );
          else if (!row.keep) taker?.expect(lane === undefined ? (due ?? Infinity) : now);
        }
        signals.tellWaiters(tenant, changed, written);
      };
    };

    const propose: Proposing["propose"] = (unit, hasTurn) =>
      Effect.callback((resume) => {
        const rows = unit.rows();
        const keys = rows.map(fullKey);
        const isOutdated = (key: string, index: number) => recent.versionAt(key) > (rows[index]?.expected ?? Infinity);
        const behind = turns.obstacle(keys, hasTurn) ?? keys.find(isOutdated);
        if (behind !== undefined) return resume(Effect.succeed({ behind }));

        const changed = rows.filter(isChange);
        const by = taker;
        const places = changed.flatMap((row) => {
          const place =
            row.poke && row.lane !== undefined && row.epoch === undefined ? by?.reserve(row.lane, row.tenant) : null;
          if (place) row.take = true;
          return place ?? [];
        });
        const answered = turns.write(changed.length === rows.length ? keys : changed.map(fullKey));
        const needsAnswer = unit.claimed === undefined || places.length > 0;
        const { clockOffset } = unit;
        const proposal = {
          rows,
          receipts: unit.receipts,
          settings: unit.rules,
          clockOffset,
          needsAnswer,
          isAbandoned: false,
        };
        // All this is done whether or not the caller is still waiting.
        submit(proposal, (outcome) => {
          const accepted = outcome._tag === "Success" ? outcome.value : null;
          const tell = accepted && spread(unit, changed, accepted, by);
          if (tell === null) for (const row of rows) recent.forget(row);
          if (outcome._tag === "Failure") taker?.onUncertain();
          answered();
          for (const giveBack of places) giveBack();
          tell?.();
          resume(Effect.map(outcome, () => (accepted ? "written" : "refused")));
        });
        return Effect.sync(() => void (proposal.isAbandoned = true));
      });

    const takeWith: Proposing["takeWith"] = (given) =>
      Effect.acquireRelease(
        Effect.sync(() => void (taker = given)),
        () => Effect.sync(() => void (taker = null)),
      );
    const noteLocked: Proposing["noteLocked"] = (unit, xid) => {
      const changed = Array.from(unit.cascade.changes.values(), ({ after }) => after);
      const written = recent.noteWritten(unit, xid, false);
      if (unit.moment.gates) taker?.expect(unit.moment.now);
      for (const { pending } of changed) taker?.expect(pending.call ? unit.moment.now : (dueAt(pending) ?? Infinity));
      signals.tellWaiters(unit.tenant, changed, written);
    };
    return { turns, propose, takeWith, noteLocked };
  },
);
