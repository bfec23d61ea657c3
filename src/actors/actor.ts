import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import type { MoorlineError } from "../errors.ts";
import { pacing } from "../limits.ts";
import { backoff } from "../machines/core/backoff.ts";
import { type AnyEvent, type Call, dueAt, type Entity, earliestTimer } from "../machines/core/entity.ts";
import type { Unreadable } from "../machines/core/snapshot.ts";
import { readEntities } from "../sql/reads.ts";
import type { Fence } from "../sql/routines/write.ts";
import type { Run } from "../sql/statement.ts";
import type { Claim } from "./claim.ts";
import type { NodeState } from "./node.ts";
import { fromRow } from "./rows.ts";
import type { Input, Stepped, Stepper } from "./stepper.ts";

/** What an actor needs of its supervisor. */
export interface Stage {
  readonly node: NodeState;
  readonly run: Run;
  readonly step: Stepper;
  readonly perform: (claim: Claim, call: Call) => Effect.Effect<AnyEvent, MoorlineError>;
  readonly onStep: (stepped: Stepped) => void;
  /** The schedule may have changed in a way that no step has reported, or a claim may stand with no actor. */
  readonly onUpset: () => void;
  readonly onRest: () => void;
  readonly onRoom: (lane: string) => void;
}

/** Why an actor ended: it let its claim go, found that it had none, or cannot read its entity. */
export type Ending = "let go" | "lost" | Unreadable;

interface Attempt {
  readonly call: Call;
  readonly fiber: Fiber.Fiber<AnyEvent, MoorlineError>;
}

const longestSleepMs = 2 ** 31 - 1;

/** Waits until the latch opens, or for so long. */
export function waitFor(bell: Claim["bell"], ms: number): Effect.Effect<unknown> {
  return ms === Infinity ? bell.await : Effect.timeoutOption(bell.await, Math.min(Math.max(ms, 1), longestSleepMs));
}

const reload = Effect.fnUntraced(function* ({ run, node }: Stage, claim: Claim) {
  const { tenant, kind, id, epoch } = claim;
  claim.stale = false;
  const askedAt = performance.now();
  const { now, rows } = yield* run(readEntities, { tenant, refs: [{ kind, id }] });
  node.syncClock(now, askedAt);
  return rows[0]?.schedule?.epoch === epoch ? fromRow(rows[0]) : ("lost" as const);
});

const isPassing = (error: MoorlineError) => error.retryable || error.code === "outcome_unknown";

/**
 * Hosts one entity, of any kind, for as long as it has something due. It makes the entity's call outside any
 * transaction, feeds results, timers and deliveries to the machine one step at a time, and stores each step.
 * After a step that may not have been stored it reads the row again, and carries on from what it finds.
 */
export function act(stage: Stage, claim: Claim, restored: Entity): Effect.Effect<Ending, MoorlineError> {
  const { node } = stage;
  const { tenant, id, epoch, bell } = claim;
  let entity = restored;
  let attempt: Attempt | null = null;
  let unanswered = false;
  let doubted = claim.doubt === null ? undefined : entity.pending.call?.version;

  const isCurrent = (call: Call | undefined, { pending }: Entity) =>
    call !== undefined && call.version === pending.call?.version;
  const mayCall = (call: Call | null): call is Call => call !== null && node.serves(call.params.lane, tenant);
  const isDue = ({ pending }: Entity) => node.isActive() && (dueAt(pending) ?? Infinity) <= node.now();

  const fenceFor =
    (input: Input) =>
    (after: Entity): Fence => ({
      epoch,
      keep: input.type !== "let go" && (isCurrent(attempt?.call, after) || mayCall(after.pending.call) || isDue(after)),
      doubt: doubted !== undefined && doubted === after.pending.call?.version ? claim.doubt : null,
      strikes: input.type === "let go" ? claim.strikes : 0,
    });

  const begin = (call: Call) =>
    Effect.withFiber((actor) => {
      node.count(call.params.lane, 1);
      claim.call = call;
      if (doubted !== call.version) claim.doubt = null;
      const fiber = Effect.runForkWith(actor.context)(stage.perform(claim, call));
      fiber.addObserver(() => bell.openUnsafe());
      attempt = { call, fiber };
      return Effect.void;
    });

  const finish = Effect.suspend(() => {
    if (attempt === null) return Effect.void;
    const { call, fiber } = attempt;
    attempt = null;
    node.count(call.params.lane, -1);
    stage.onRoom(call.params.lane);
    return fiber.pollUnsafe() === undefined ? Fiber.interrupt(fiber) : Effect.void;
  });

  /** The next thing to store, if there is one. A result comes before a timer: it is the older news. */
  const nextInput = (): Effect.Effect<Input | null, MoorlineError> => {
    const exit = attempt?.fiber.pollUnsafe();
    if (exit !== undefined) return Exit.map(exit, (event) => ({ type: "event", event }) as const);
    if (!isDue(entity)) return Effect.succeed(null);
    const timer = earliestTimer(entity.pending);
    const [entry] = entity.pending.outbox;
    if (entry !== undefined && entry.at <= (timer?.at ?? Infinity))
      return Effect.succeed({ type: "deliver", message: entry.message });
    return Effect.succeed(timer && { type: "event", event: { type: timer.type } });
  };

  const orNull = <A>(effect: Effect.Effect<A, MoorlineError>) =>
    Effect.catchIf(effect, isPassing, ({ code }) => {
      unanswered ||= code !== "transaction_conflict";
      return Effect.succeed(null);
    });

  return Effect.gen(function* () {
    for (let setbacks = 0; ; ) {
      bell.closeUnsafe();
      if (setbacks > 1) yield* Effect.sleep(backoff(id, setbacks - 1, pacing.firstRecheckMs, pacing.lastRecheckMs));
      if (claim.stale || setbacks > 0) {
        const read = yield* orNull(reload(stage, claim));
        if (read === null) {
          setbacks++;
          continue;
        }
        // The step may have been stored after all, and have made work that nobody has been told of.
        if (unanswered) stage.onUpset();
        unanswered = false;
        if (read === "lost" || "unreadable" in read) return read;
        entity = read;
      }
      claim.version = entity.version;
      claim.context = entity.context;
      if (!isCurrent(attempt?.call, entity)) {
        claim.call = null;
        yield* finish;
      }

      let input = yield* nextInput();
      if (input === null && attempt === null) {
        const { call } = entity.pending;
        if (performance.now() >= claim.deadline) return "lost";
        if (mayCall(call) && node.room(call.params.lane) > 0) yield* begin(call);
        else input = { type: "let go" };
      }
      if (input === null) {
        setbacks = 0;
        claim.resting = true;
        stage.onRest();
        yield* waitFor(bell, node.isActive() ? (dueAt(entity.pending) ?? Infinity) - node.now() : Infinity);
        claim.resting = false;
        continue;
      }

      const stepped = yield* orNull(stage.step(claim, entity, input, fenceFor(input), setbacks > 0));
      setbacks = stepped === null ? setbacks + 1 : 0;
      if (stepped === null) continue;
      entity = stepped.entity;
      claim.strikes = stepped.fence.strikes;
      if (stepped.fence.doubt === null) doubted = undefined;
      stage.onStep(stepped);
      if (!stepped.fence.keep) return "let go";
    }
  }).pipe(Effect.ensuring(finish));
}
