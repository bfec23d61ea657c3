import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import * as Semaphore from "effect/Semaphore";
import { Config } from "../config.ts";
import type { Fx } from "../errors.ts";
import { type MoorlineError, refusal } from "../errors.ts";
import { pacing } from "../limits.ts";
import type { Lifecycles } from "../machines/core/lifecycle.ts";
import { parse, Tenant } from "../scalars.ts";
import { commitOutcome } from "../sql/commit-outcome.ts";
import { Database, runner } from "../sql/database.ts";
import { reconnecting } from "../sql/patience.ts";
import type { Run } from "../sql/statement.ts";
import type { CallOptions, Transaction } from "../sql/transaction.ts";
import { UnitOfWork, type Witness } from "./unit-of-work.ts";

/** One command or query of the API. */
export type Operation<Input extends Schema.Top, Output> = (
  input: Input["Encoded"],
  options?: CallOptions,
) => Fx<Output>;

/** Reads without locking. */
export interface Reader {
  readonly tenant: string;
  readonly run: Run;
  readonly lifecycles: Lifecycles;
}

type Codec = Schema.Top & Schema.Codec<unknown, unknown>;

/** The way from the API to the database: it checks input, and picks the host's transaction or one of ours. */
export interface Gateway {
  readonly reader: (options?: CallOptions) => Fx<Reader>;
  readonly transact: <A>(options: CallOptions | undefined, body: (unit: UnitOfWork) => Fx<A>) => Fx<A>;
  readonly query: <S extends Codec, A>(schema: S, body: (input: S["Type"], reader: Reader) => Fx<A>) => Operation<S, A>;
  readonly command: <S extends Codec, A>(
    schema: S,
    body: (input: S["Type"], unit: UnitOfWork) => Fx<A>,
  ) => Operation<S, A>;
}

const Scope = Schema.Struct({
  options: Schema.Struct({
    tenant: Schema.optional(Tenant),
    transaction: Schema.optional(
      Schema.declare(
        (value): value is Transaction => typeof (value as Partial<Transaction> | null)?.query === "function",
        { expected: "a transaction from an adapter such as fromPg" },
      ),
    ),
    signal: Schema.optional(Schema.Unknown),
  }),
});

/** A mistyped option would act on the wrong tenant, or outside the host's transaction, so it is refused. */
const tenantOf = (options?: CallOptions): Fx<string> =>
  options === undefined
    ? Effect.succeed("default")
    : Effect.map(parse(Scope, { options }), (scope) => scope.options.tenant ?? "default");

/** Two commands on one connection would share their locks, so they take turns. */
const turns = new WeakMap<Transaction, Semaphore.Semaphore>();

const onConflict = {
  while: ({ code }: MoorlineError) => code === "transaction_conflict",
  schedule: Schedule.min([Schedule.exponential(pacing.firstRecheckMs), Schedule.spaced(pacing.lastRecheckMs)]).pipe(
    Schedule.jittered,
    Schedule.upTo({ duration: pacing.statementMs }),
  ),
};

export const makeGateway: Effect.Effect<Gateway, never, Config | Database> = Effect.gen(function* () {
  const { claimTtlMs, poolSize, lifecycles } = yield* Config;
  // A command that waits for a host's lock gives its connection back between tries, and never has the last one.
  const connections = Semaphore.makeUnsafe(Math.max(1, poolSize - 1));
  const database = yield* Database;

  // A statement is never abandoned in flight: the connection is the host's, and must be left ready for its next.
  const through = (transaction: Transaction) =>
    runner(database.schema, (text, json) =>
      Effect.flatMap(Effect.try({ try: () => transaction.query(text, json), catch: (error) => error }), (rows) =>
        Effect.isEffect(rows) ? rows : Effect.tryPromise({ try: () => rows, catch: (error) => error }),
      ).pipe(Effect.uninterruptible),
    );

  const inTheirs = <A>(tenant: string, transaction: Transaction, body: (unit: UnitOfWork) => Fx<A>) => {
    const unit = new UnitOfWork(lifecycles, tenant, through(transaction));
    const turn = turns.get(transaction) ?? Semaphore.makeUnsafe(1);
    turns.set(transaction, turn);
    // A host that gives up waiting may still commit, so the writing is never left half done.
    return Effect.tap(body(unit), () => Effect.uninterruptible(unit.flush())).pipe(
      Effect.onError(() => Effect.ignore(unit.abandon())),
      turn.withPermits(1),
    );
  };

  /** Reads what became of a commit that went unanswered. If the database stays away, the outcome stays unknown. */
  const wasCommitted = (witness: Witness, unknown: MoorlineError) =>
    database.run(commitOutcome, witness).pipe(
      Effect.filterOrFail((outcome) => outcome !== "in progress"),
      Effect.retry(reconnecting),
      Effect.timeout(pacing.commitDoubtMs),
      Effect.mapBoth({ onFailure: () => unknown, onSuccess: (outcome) => outcome === "committed" }),
    );

  const inOurs = <A>(tenant: string, body: (unit: UnitOfWork) => Fx<A>): Fx<A> =>
    Effect.suspend(() => {
      let written: { value: A; witness: Witness | null } | undefined;
      const attempt = database.transaction(
        Effect.fnUntraced(function* ({ run }) {
          // If this process freezes, Postgres takes its locks back in time for its claims to be taken over.
          const unit = new UnitOfWork(lifecycles, tenant, run, {
            lockMs: pacing.commandPatienceMs,
            idleMs: Math.max(claimTtlMs, pacing.echoMs),
          });
          const value = yield* body(unit);
          written = { value, witness: yield* unit.flush() };
          return value;
        }),
      );
      return Effect.catchIf(
        connections.withPermit(attempt),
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

  const reader: Gateway["reader"] = (options) =>
    Effect.map(tenantOf(options), (tenant) => ({
      tenant,
      lifecycles,
      run: options?.transaction ? through(options.transaction) : database.run,
    }));

  const transact: Gateway["transact"] = (options, body) =>
    Effect.flatMap(tenantOf(options), (tenant) =>
      options?.transaction ? inTheirs(tenant, options.transaction, body) : inOurs(tenant, body),
    );

  return {
    reader,
    transact,
    query: (schema, body) => (input, options) =>
      Effect.flatMap(parse(schema, input), (parsed) => Effect.flatMap(reader(options), (from) => body(parsed, from))),
    command: (schema, body) => (input, options) =>
      Effect.flatMap(parse(schema, input), (parsed) => transact(options, (unit) => body(parsed, unit))),
  };
});
