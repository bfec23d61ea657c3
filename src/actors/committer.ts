import { randomUUID } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import { Config } from "../config.ts";
import { closedInMidCommand, type MoorlineError } from "../errors.ts";
import { pacing } from "../limits.ts";
import { sharedOutcome } from "../sql/commit-outcome.ts";
import type { CommitRow, Committed, Head } from "../sql/commit-rows.ts";
import { receiptsOf, withHead } from "../sql/commit-rows.ts";
import { Database } from "../sql/database.ts";
import { sqlStateOf, uniqueViolationState } from "../sql/failure.ts";
import { reconnecting } from "../sql/patience.ts";
import type { Receipt } from "../sql/receipts.ts";
import { commit } from "../sql/routines/commit.ts";
import type { Settings } from "../sql/settings.ts";
import type { BatchEntry } from "./batching.ts";
import { batching } from "./batching.ts";
import { Node } from "./node.ts";
import { Signals } from "./signals.ts";
import { fullKey } from "./waiters.ts";

/** One step, decided without locks. */
interface Proposal {
  readonly rows: readonly CommitRow[];
  readonly receipts: readonly Receipt[];
  /** The settings that it was decided under. */
  readonly settings: Settings;
  /** The clock that it was decided by, which the node may since have set right. */
  readonly clockOffset: number;
  /** Its sender has stopped waiting, so it is not to be sent. */
  isAbandoned: boolean;
  /** Its sender could not find out by itself what became of it, if the answer were lost. */
  readonly needsAnswer: boolean;
}

/** A step that was written. Null means that it was not: a row has moved on or is locked, or its claim is not ours. */
export type Accepted =
  (Pick<Committed, "xid" | "now"> & { readonly askedAt: number; readonly epochs: ReadonlyMap<string, number> }) | null;

type Batch = readonly BatchEntry<Proposal, Accepted>[];

const newWriter = () => ({ name: randomUUID(), serial: 0 });

function payloadChars(batch: Batch): number {
  let chars = 0;
  for (const { input } of batch)
    for (const row of input.rows)
      if ("payloads" in row)
        for (const payload of row.payloads ?? []) chars += "body" in payload ? payload.body.length : 0;
  return chars;
}

/** Lets the steps of many commands and actors share a commit. */
export const makeCommitter: Effect.Effect<
  (proposal: Proposal, answer: Batch[number]["answer"]) => void,
  never,
  Config | Database | Node | Signals | Scope.Scope
> = Effect.gen(function* () {
  const { claimTtlMs: ttlMs } = yield* Config;
  const { run, runAndCommit } = yield* Database;
  const node = yield* Node;
  const signals = yield* Signals;
  const scope = yield* Effect.scope;

  const answerAll = (batch: Batch, outcome: Exit.Exit<Accepted, MoorlineError>) =>
    Effect.sync(() => batch.forEach(({ answer }) => answer(outcome)));

  const settle = (batch: Batch, askedAt: number, { refused, taken, settings, notified, xid, now }: Committed) =>
    Effect.sync(() => {
      if (settings !== null) node.learn(settings);
      if (notified) signals.expectEcho(askedAt);
      const accepted = Exit.succeed({
        xid,
        now,
        askedAt,
        epochs: new Map(taken?.map((row) => [fullKey(row), row.epoch])),
      });
      batch.forEach(({ answer }, step) => answer(refused.includes(step) ? Exit.succeed(null) : accepted));
    });

  /** If the database stays away, the outcome stays unknown. */
  const findOut = (batch: Batch, askedAt: number, writer: NonNullable<Head["writer"]>, unknown: MoorlineError) =>
    run(sharedOutcome, writer).pipe(
      Effect.retry(reconnecting),
      Effect.timeout(pacing.commitDoubtMs),
      Effect.matchCauseEffect({
        onSuccess: (committed) =>
          committed ? settle(batch, askedAt, committed) : answerAll(batch, Exit.succeed(null)),
        onFailure: () => answerAll(batch, Exit.fail(unknown)),
      }),
    );

  let reportedAt = -Infinity;
  /** The step may well get through under locks, and then nobody would learn of the error. Two that make one key are a race. */
  const report = (error: MoorlineError) => {
    const isRace = error.code === "transaction_conflict" || sqlStateOf(error.cause) === uniqueViolationState;
    if (isRace || node.uptime() < reportedAt + pacing.recoveryMs) return;
    reportedAt = node.uptime();
    node.report(error, { during: "a shared commit" });
  };

  const makeWorker = () => {
    let current = newWriter();

    const sendHalves = (batch: Batch) =>
      Effect.andThen(send(batch.slice(0, batch.length >> 1)), () => send(batch.slice(batch.length >> 1)));

    const send = (batch: Batch): Effect.Effect<void> => {
      if (batch.length > 1 && payloadChars(batch) > pacing.commitPayloadCharsMax) return sendHalves(batch);
      const askedAt = node.uptime();
      const writer = batch.some(({ input }) => input.needsAnswer)
        ? { ...current, serial: ++current.serial }
        : undefined;
      for (const [step, { input }] of batch.entries()) for (const row of input.rows) row.step = step;
      const now = Math.floor(askedAt + Math.min(...batch.map(({ input }) => input.clockOffset)));
      const rows = withHead(
        batch.flatMap(({ input }) => input.rows),
        {
          assumed: { settings: batch[0]?.input.settings ?? {}, now },
          writer,
          taker: { node: node.id, ttlMs },
          // With no writer its answer could be lost for good, and then this node too must hear of the work.
          signature: writer && signals.signature,
          receipts: receiptsOf(batch.map(({ input }) => input)),
        },
      );
      return Effect.matchEffect(runAndCommit(commit, rows), {
        onSuccess: (committed) => {
          node.syncClock(committed.now, askedAt);
          return settle(batch, askedAt, committed);
        },
        onFailure: (error) => {
          if (error.code === "outcome_unknown" && writer !== undefined) {
            // The old writer's row must stay as it is until it has been read.
            current = newWriter();
            return Effect.asVoid(Effect.forkIn(findOut(batch, askedAt, writer, error), scope));
          }
          if (error.code !== "database_error" && error.code !== "transaction_conflict")
            return answerAll(batch, Exit.fail(error));
          report(error);
          // One bad step must fail alone, so the batch is halved until it is found. Under locks it will meet its own error.
          if (batch.length === 1) return answerAll(batch, Exit.succeed(null));
          return sendHalves(batch);
        },
      });
    };

    return (batch: Batch) => {
      const { timely = [], outdated = [] } = Object.groupBy(batch, ({ input }) =>
        input.settings === node.rules && !input.isAbandoned ? "timely" : "outdated",
      );
      return Effect.andThen(answerAll(outdated, Exit.succeed(null)), () =>
        timely.length > 0 ? send(timely) : Effect.void,
      );
    };
  };

  const size = { workers: pacing.committers, most: pacing.commitBatchMax };
  return yield* batching("the committer", { ...size, cutShort: closedInMidCommand }, makeWorker);
});
