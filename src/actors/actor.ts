import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Latch from "effect/Latch";
import type { Fx } from "../errors.ts";
import { isPassing, type MoorlineError } from "../errors.ts";
import { pacing } from "../limits.ts";
import { backoff } from "../machines/core/backoff.ts";
import type { Interruption, Starting } from "../machines/core/chart.ts";
import type { AnyEvent, Call, Entity } from "../machines/core/entity.ts";
import { dueAt, earliestTimer } from "../machines/core/entity.ts";
import type { Unreadable } from "../machines/core/snapshot.ts";
import { accepts } from "../machines/core/step.ts";
import type { Fence } from "../sql/routines/write.ts";
import type { Run } from "../sql/statement.ts";
import type { Claim } from "./claim.ts";
import type { Attempt } from "./hosted.ts";
import { Lanes } from "./lanes.ts";
import { awaitWithin } from "./latches.ts";
import type { Load } from "./loading.ts";
import { NodeState } from "./node.ts";
import type { Perform } from "./performer.ts";
import type { Input, Stepped, Stepper } from "./stepper.ts";

/** What an actor needs of its supervisor, and what it tells it. */
export interface Surroundings {
  readonly node: NodeState;
  readonly lanes: Lanes;
  readonly run: Run;
  readonly load: Load;
  readonly fork: <A, E>(effect: Effect.Effect<A, E>) => Fiber.Fiber<A, E>;
  readonly step: Stepper;
  readonly perform: Perform;
  readonly onStep: () => void;
  /** The schedule may have changed in a way that no step has reported, or a claim may stand with no actor. */
  readonly onUncertain: () => void;
  readonly onRest: () => void;
  readonly onRoom: () => void;
}

/** Why an actor ended: it let its claim go, found that it had none, or cannot read its entity. */
export type Ending = "let go" | "lost" | Unreadable;

interface InFlight {
  readonly call: Call;
  readonly fiber: Fiber.Fiber<AnyEvent, MoorlineError>;
  readonly vacate: () => void;
}

const isCurrent = (call: Call | undefined, { pending }: Entity) =>
  call !== undefined && call.version === pending.call?.version;

/**
 * Hosts one entity, of any kind, for as long as it has something due. It makes the entity's call outside any
 * transaction, feeds results, timers and deliveries to the machine one step at a time, and stores each step.
 * After a step that may not have been stored it reads the row again, and carries on from what it finds.
 */
export class Actor {
  readonly claim: Claim;
  readonly #around: Surroundings;
  readonly #wakeUp = Latch.makeUnsafe();
  #entity: Entity;
  /** By the monotonic clock. After this the claim may be another node's, and nothing new is begun. */
  #deadline: number;
  #strikes: number;
  /** The version of the call that an earlier attempt may have made. */
  #interruptedCall: number | undefined;
  #inFlight: InFlight | null = null;
  /** The call that has been begun, and whose result is not yet stored. It outlasts an interrupted attempt. */
  #begun: Call | null = null;
  #isStale = false;
  #isResting = false;
  #lostAnAnswer = false;

  constructor(around: Surroundings, claim: Claim, entity: Entity, deadline: number) {
    this.claim = claim;
    this.#around = around;
    this.#entity = entity;
    this.#deadline = deadline;
    this.#strikes = claim.strikes;
    this.#interruptedCall = claim.interrupted === null ? undefined : entity.pending.call?.version;
  }

  get version(): number {
    return this.#entity.version;
  }

  uptime(): number {
    return this.#around.node.uptime();
  }

  /** Says that the stored entity may be newer than the actor's. */
  poke(): void {
    this.#isStale = true;
    this.#wakeUp.openUnsafe();
  }

  extendTo(deadline: number): void {
    this.#deadline = deadline;
  }

  isClaimed(): boolean {
    return this.uptime() < this.#deadline;
  }

  /** It is waiting for its call, and for nothing else that is due. */
  isResting(): boolean {
    return this.#isResting && !this.#wakeUp.isOpen();
  }

  isPassive(): boolean {
    return this.#begun !== null && this.#around.lanes.isPassive(this.#begun.params.lane);
  }

  /** What the next actor must be told, if this one is cut short now. */
  legacy(cutShortBy: Interruption): Pick<Claim, "strikes" | "interrupted"> {
    const interrupted = this.#interruptionOf(this.#entity.pending.call) ?? (this.#begun && cutShortBy);
    return { strikes: this.#strikes, interrupted };
  }

  attemptAt(call: Call): Attempt {
    const { tenant, id, epoch } = this.claim;
    const entity = this.#entity;
    const isClaimed = () => this.isClaimed();
    return { tenant, id, epoch, entity, context: entity.context, interrupted: this.#interruptionOf(call), isClaimed };
  }

  /** The event with which the machine calls off a call that is about to start, if it does. */
  objectionTo(call: Call): Starting | null {
    const event = {
      type: `${call.type}.starting`,
      params: call.params,
      interrupted: this.#interruptionOf(call),
    } as const;
    return this.#accepts(event) ? event : null;
  }

  run(): Fx<Ending> {
    return Effect.onExit(
      Effect.gen(() => this.#live()),
      () => this.#finishAttempt(),
    );
  }

  *#live(): Effect.fn.Return<Ending, MoorlineError> {
    const { claim } = this;
    for (let setbacks = 0; ; ) {
      this.#wakeUp.closeUnsafe();
      if (setbacks > 1)
        yield* Effect.sleep(backoff(claim.id, setbacks - 1, pacing.firstRecheckMs, pacing.lastRecheckMs));
      if (this.#isStale || setbacks > 0) {
        const read = yield* this.#unlessPassing(this.#reload());
        if (read === null) {
          setbacks++;
          continue;
        }
        if (read === "lost" || "unreadable" in read) return read;
        this.#entity = read;
      }
      if (this.#inFlight !== null && !isCurrent(this.#inFlight.call, this.#entity)) yield* this.#dropCall();

      // A result comes before a timer: it is the older news.
      const answer = this.#inFlight?.fiber.pollUnsafe();
      let input: Input | null = answer === undefined ? this.#dueInput() : { type: "event", event: yield* answer };
      if (this.#isWithdrawnObjection(input)) {
        yield* this.#dropCall();
        continue;
      }
      if (input === null && this.#inFlight === null) {
        if (!this.isClaimed()) return "lost";
        if (!this.#begin()) input = { type: "let go" };
      }
      if (input === null) {
        setbacks = 0;
        this.#isResting = true;
        this.#around.onRest();
        yield* awaitWithin(this.#wakeUp, this.#dueInMs(this.#entity));
        this.#isResting = false;
        continue;
      }

      const stepped = yield* this.#unlessPassing(this.#store(input));
      setbacks = stepped === null ? setbacks + 1 : 0;
      if (stepped?.fence.keep === false) return "let go";
    }
  }

  #reload(): Fx<Entity | Unreadable | "lost"> {
    const { load, onUncertain } = this.#around;
    const { tenant, kind, id, epoch } = this.claim;
    this.#isStale = false;
    return Effect.map(load([{ tenant, kind, id }]), ([found]) => {
      // The step may have been stored after all, and have made work that nobody has been told of.
      if (this.#lostAnAnswer) onUncertain();
      this.#lostAnAnswer = false;
      return found?.row.schedule?.epoch === epoch ? found.entity : "lost";
    });
  }

  #store(input: Input): Fx<Stepped | null> {
    const { claim } = this;
    const fenceFor = (after: Entity): Fence => ({
      epoch: claim.epoch,
      keep: input.type !== "let go" && this.#hasMoreToDo(after),
      doubt: this.#interruptionOf(after.pending.call),
      strikes: input.type === "let go" ? this.#strikes : 0,
    });
    return Effect.map(this.#around.step(claim, this.#entity, input, fenceFor), (stepped) => {
      if (stepped === null) return null;
      this.#entity = stepped.entity;
      this.#strikes = stepped.fence.strikes;
      this.#around.onStep();
      return stepped;
    });
  }

  /** A failure that will pass becomes null. */
  #unlessPassing<A>(effect: Fx<A>): Fx<A | null> {
    return Effect.catch(effect, (error) => {
      this.#lostAnAnswer ||= error.code !== "transaction_conflict";
      return isPassing(error) ? Effect.succeed(null) : Effect.fail(error);
    });
  }

  #interruptionOf(call: Call | null): Interruption | null {
    return call !== null && call.version === this.#interruptedCall ? this.claim.interrupted : null;
  }

  /** The machine had called the call off, and has changed its mind before that was stored. */
  #isWithdrawnObjection(input: Input | null): boolean {
    const call = this.#inFlight?.call;
    return (
      call !== undefined &&
      input?.type === "event" &&
      input.event.type === `${call.type}.starting` &&
      !this.#accepts(input.event)
    );
  }

  #accepts(event: AnyEvent): boolean {
    const { node } = this.#around;
    return accepts(node.lifecycleOf(this.#entity), this.#entity, event, node.moment());
  }

  #mayCall(call: Call | null): call is Call {
    return call !== null && this.#around.lanes.serves(call.params.lane, this.claim.tenant);
  }

  #hasMoreToDo(entity: Entity): boolean {
    return isCurrent(this.#inFlight?.call, entity) || this.#mayCall(entity.pending.call) || this.#dueInMs(entity) <= 0;
  }

  /** How long until a timer or a message is due, if this node may act on it. */
  #dueInMs({ pending }: Entity): number {
    const { node } = this.#around;
    const due = dueAt(pending);
    return due === null || !node.isActive() ? Infinity : due - node.now();
  }

  #dueInput(): Input | null {
    if (this.#dueInMs(this.#entity) > 0) return null;
    const timer = earliestTimer(this.#entity.pending);
    const [entry] = this.#entity.pending.outbox;
    if (entry !== undefined && entry.at <= (timer?.at ?? Infinity)) return { type: "deliver", message: entry.message };
    return timer && { type: "event", event: { type: timer.type } };
  }

  /** Begins the entity's call, unless it has none that this node has room for. */
  #begin(): boolean {
    const { lanes, fork, perform } = this.#around;
    const { call } = this.#entity.pending;
    const vacate = this.#mayCall(call) ? lanes.take(call.params.lane, this.claim.tenant) : null;
    if (call === null || vacate === null) return false;
    this.#begun = call;
    const fiber = fork(perform(this, call));
    fiber.addObserver(() => this.#wakeUp.openUnsafe());
    this.#inFlight = { call, fiber, vacate };
    return true;
  }

  #dropCall(): Effect.Effect<void> {
    this.#begun = null;
    return this.#finishAttempt();
  }

  /** Gives the attempt's place in its lane back, and interrupts it if it is still at work. */
  #finishAttempt(): Effect.Effect<void> {
    if (this.#inFlight === null) return Effect.void;
    const { fiber, vacate } = this.#inFlight;
    this.#inFlight = null;
    vacate();
    this.#around.onRoom();
    return fiber.pollUnsafe() === undefined ? Fiber.interrupt(fiber) : Effect.void;
  }
}
