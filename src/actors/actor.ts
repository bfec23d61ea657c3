import * as Effect from "effect/Effect";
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
  readonly fork: <A, E>(effect: Effect.Effect<A, E>) => Fiber.Fiber<A, E>;
  readonly step: Stepper;
  readonly perform: (claim: Claim, call: Call) => Effect.Effect<AnyEvent, MoorlineError>;
  readonly onStep: (stepped: Stepped) => void;
  /** The schedule may have changed in a way that no step has reported, or a claim may stand with no actor. */
  readonly onUpset: () => void;
  readonly onRest: () => void;
  readonly onRoom: () => void;
}

/** Why an actor ended: it let its claim go, found that it had none, or cannot read its entity. */
export type Ending = "let go" | "lost" | Unreadable;

interface Attempt {
  readonly call: Call;
  readonly fiber: Fiber.Fiber<AnyEvent, MoorlineError>;
  readonly vacate: () => void;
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

const isCurrent = (call: Call | undefined, { pending }: Entity) =>
  call !== undefined && call.version === pending.call?.version;

/** What an actor knows between its steps, and what it makes of that. */
class Actor {
  entity: Entity;
  attempt: Attempt | null = null;
  /** A step's commit went unanswered. */
  unanswered = false;
  readonly stage: Stage;
  readonly claim: Claim;
  /** The version of the call that an earlier attempt may have made. */
  #doubted: number | undefined;

  constructor(stage: Stage, claim: Claim, entity: Entity) {
    this.stage = stage;
    this.claim = claim;
    this.entity = entity;
    this.#doubted = claim.doubt === null ? undefined : entity.pending.call?.version;
  }

  mayCall(call: Call | null): call is Call {
    return call !== null && this.stage.node.serves(call.params.lane, this.claim.tenant);
  }

  /** How long until a timer or a message is due, if this node may act on it. */
  dueInMs({ pending }: Entity): number {
    const due = dueAt(pending);
    return due === null || !this.stage.node.isActive() ? Infinity : due - this.stage.node.now();
  }

  fenceFor(input: Input, after: Entity): Fence {
    const { epoch, doubt, strikes } = this.claim;
    const hasMore =
      isCurrent(this.attempt?.call, after) || this.mayCall(after.pending.call) || this.dueInMs(after) <= 0;
    return {
      epoch,
      keep: input.type !== "let go" && hasMore,
      doubt: this.#doubted !== undefined && this.#doubted === after.pending.call?.version ? doubt : null,
      strikes: input.type === "let go" ? strikes : 0,
    };
  }

  begin(call: Call): void {
    const { stage, claim } = this;
    const vacate = stage.node.slots(call.params.lane).take(claim.tenant);
    claim.call = call;
    if (this.#doubted !== call.version) claim.doubt = null;
    const fiber = stage.fork(stage.perform(claim, call));
    fiber.addObserver(() => claim.bell.openUnsafe());
    this.attempt = { call, fiber, vacate };
  }

  /** Gives the attempt's place in its lane back, and interrupts it if it is still at work. */
  finish(): Effect.Effect<void> {
    if (this.attempt === null) return Effect.void;
    const { fiber, vacate } = this.attempt;
    this.attempt = null;
    vacate();
    this.stage.onRoom();
    return fiber.pollUnsafe() === undefined ? Fiber.interrupt(fiber) : Effect.void;
  }

  /** The timer or message that is due, if there is one. */
  dueInput(): Input | null {
    if (this.dueInMs(this.entity) > 0) return null;
    const timer = earliestTimer(this.entity.pending);
    const [entry] = this.entity.pending.outbox;
    if (entry !== undefined && entry.at <= (timer?.at ?? Infinity)) return { type: "deliver", message: entry.message };
    return timer && { type: "event", event: { type: timer.type } };
  }

  took(stepped: Stepped): void {
    this.entity = stepped.entity;
    this.claim.strikes = stepped.fence.strikes;
    if (stepped.fence.doubt === null) this.#doubted = undefined;
    this.stage.onStep(stepped);
  }

  /** A failure that will pass becomes null. */
  orNull<A>(effect: Effect.Effect<A, MoorlineError>): Effect.Effect<A | null, MoorlineError> {
    return Effect.catch(effect, (error) => {
      this.unanswered ||= error.code !== "transaction_conflict";
      return isPassing(error) ? Effect.succeed(null) : Effect.fail(error);
    });
  }
}

const live = Effect.fnUntraced(function* (actor: Actor): Effect.fn.Return<Ending, MoorlineError> {
  const { stage, claim } = actor;
  for (let setbacks = 0; ; ) {
    claim.bell.closeUnsafe();
    if (setbacks > 1) yield* Effect.sleep(backoff(claim.id, setbacks - 1, pacing.firstRecheckMs, pacing.lastRecheckMs));
    if (claim.stale || setbacks > 0) {
      const read = yield* actor.orNull(reload(stage, claim));
      if (read === null) {
        setbacks++;
        continue;
      }
      // The step may have been stored after all, and have made work that nobody has been told of.
      if (actor.unanswered) stage.onUpset();
      actor.unanswered = false;
      if (read === "lost" || "unreadable" in read) return read;
      actor.entity = read;
    }
    const { entity } = actor;
    claim.version = entity.version;
    claim.context = entity.context;
    if (actor.attempt !== null && !isCurrent(actor.attempt.call, entity)) {
      claim.call = null;
      yield* actor.finish();
    }

    // A result comes before a timer: it is the older news.
    const result = actor.attempt?.fiber.pollUnsafe();
    let input: Input | null = result === undefined ? actor.dueInput() : { type: "event", event: yield* result };
    if (input === null && actor.attempt === null) {
      const { call } = entity.pending;
      if (performance.now() >= claim.deadline) return "lost";
      if (actor.mayCall(call) && stage.node.room(call.params.lane, claim.tenant) > 0) actor.begin(call);
      else input = { type: "let go" };
    }
    if (input === null) {
      setbacks = 0;
      claim.resting = true;
      stage.onRest();
      yield* waitFor(claim.bell, actor.dueInMs(entity));
      claim.resting = false;
      continue;
    }

    const taken = input;
    const fenceFor = (after: Entity) => actor.fenceFor(taken, after);
    const stepped = yield* actor.orNull(stage.step(claim, entity, input, fenceFor, setbacks > 0));
    setbacks = stepped === null ? setbacks + 1 : 0;
    if (stepped === null) continue;
    actor.took(stepped);
    if (!stepped.fence.keep) return "let go";
  }
});

/**
 * Hosts one entity, of any kind, for as long as it has something due. It makes the entity's call outside any
 * transaction, feeds results, timers and deliveries to the machine one step at a time, and stores each step.
 * After a step that may not have been stored it reads the row again, and carries on from what it finds.
 */
export function act(stage: Stage, claim: Claim, restored: Entity): Effect.Effect<Ending, MoorlineError> {
  const actor = new Actor(stage, claim, restored);
  return Effect.onExit(live(actor), () => actor.finish());
}
