import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import * as Semaphore from "effect/Semaphore";
import { Config } from "../config.ts";
import { type Fx, refusal } from "../errors.ts";
import { isClosed } from "../machines/core/closing.ts";
import { parse, Tenant } from "../scalars.ts";
import { Database, runner } from "../sql/database.ts";
import type { CallOptions, Transaction } from "../sql/transaction.ts";
import { loadThrough } from "./loading.ts";
import { Steps } from "./steps.ts";
import type { Reader } from "./unit-of-work.ts";
import { UnitOfWork } from "./unit-of-work.ts";

/** One command or query of the API. */
export type Operation<Input extends Schema.Top, Output> = (
  input: Input["Encoded"],
  options?: CallOptions,
) => Fx<Output>;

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

/** A tenant that is being erased may go on with what it has, and with the side jobs of that, but begins nothing. */
function refuseIfClosed({ moment, tenant, cascade, lifecycles }: UnitOfWork): Fx<void> {
  const begins = () =>
    [...cascade.changes.values()].some(({ before, after }) => before === null && !lifecycles[after.kind]?.isSideJob);
  return isClosed(moment, tenant) && begins()
    ? Effect.fail(refusal("unavailable", `the tenant ${tenant} is being erased`))
    : Effect.void;
}

/** Called as a command begins. From then on, a caller who is cut short cannot know its outcome. */
export const OnCommand: Context.Reference<() => void> = Context.Reference("moorline/OnCommand", {
  defaultValue: () => () => {},
});
const sayBegun = Effect.map(Effect.service(OnCommand), (tell) => tell());

/** Two commands on one connection would share their locks, so they take turns. */
const turns = new WeakMap<Transaction, Semaphore.Semaphore>();

export const makeGateway: Effect.Effect<Gateway, never, Config | Database | Steps> = Effect.gen(function* () {
  const { lifecycles } = yield* Config;
  const database = yield* Database;
  const steps = yield* Steps;

  // A statement is never abandoned in flight: the connection is the host's, and must be left ready for its next.
  const through = (transaction: Transaction) =>
    runner(database.schema, (text, json) =>
      Effect.flatMap(Effect.try({ try: () => transaction.query(text, json), catch: (error) => error }), (rows) =>
        Effect.isEffect(rows) ? rows : Effect.tryPromise({ try: () => rows, catch: (error) => error }),
      ).pipe(Effect.uninterruptible),
    );

  const reader: Gateway["reader"] = (options) =>
    Effect.map(tenantOf(options), (tenant) => {
      if (!options?.transaction) return { tenant, lifecycles, run: database.run, load: steps.load };
      const run = through(options.transaction);
      return { tenant, lifecycles, run, load: loadThrough(run, lifecycles) };
    });

  const transact: Gateway["transact"] = (options, body) =>
    Effect.flatMap(Effect.tap(tenantOf(options), sayBegun), (tenant) => {
      const transaction = options?.transaction;
      if (!transaction) return steps.take(tenant, body);
      const turn = turns.get(transaction) ?? Semaphore.makeUnsafe(1);
      turns.set(transaction, turn);
      return turn.withPermit(steps.takeIn(through(transaction), tenant, body));
    });

  return {
    reader,
    transact,
    query: (schema, body) => (input, options) =>
      Effect.flatMap(parse(schema, input), (parsed) => Effect.flatMap(reader(options), (from) => body(parsed, from))),
    command: (schema, body) => (input, options) =>
      Effect.flatMap(parse(schema, input), (parsed) =>
        transact(options, (unit) => Effect.tap(body(parsed, unit), () => refuseIfClosed(unit))),
      ),
  };
});
