import type { TaskEnded } from "../../../kinds/core/own.ts";
import { pathLimits } from "../../../limits.ts";
import { type AnyEvent, type Entity, earliestTimer, keyOf, type Message } from "../../../machines/core/entity.ts";
import { isHistory, type Lifecycle, waitOf } from "../../../machines/core/lifecycle.ts";
import { accepts } from "../../../machines/core/step.ts";
import { eventLabel } from "../../../machines/core/timers.ts";
import { partsOf, traced } from "../coverage.ts";
import { fire, send } from "../world.ts";

/** Where a path has got to. */
export interface Spot {
  readonly entity: Entity;
  readonly now: number;
  readonly hasTaskEnded: boolean;
}

/** One step of a path. Its label names it among all that can happen at one spot. */
export type Move = {
  readonly label: string;
  readonly event: AnyEvent;
  /** The pending call takes effect first, and its result is never heard. */
  readonly unheard?: true;
} & (
  | { readonly type: "command" | "succeed" | "fail" }
  | { readonly type: "wait"; readonly until: number }
  | { readonly type: "end"; readonly event: TaskEnded }
);

/** A move's outcome, with the names of the states and transitions that it took. */
export interface Played {
  readonly spot: Spot;
  readonly parts: readonly string[];
}

/** One entity of a host's kind, in memory. It has no task beside it: the task's end comes as a move. */
export class Model {
  /** The name of every state and transition. */
  readonly parts: readonly string[];
  readonly #lifecycle: Lifecycle;
  readonly #followsTask: boolean;
  readonly #commands: readonly Move[];
  #noted: string[] = [];

  constructor(lifecycle: Lifecycle, events: readonly AnyEvent[]) {
    const parts = partsOf(lifecycle.machine);
    const alone = { ...lifecycle, leader: undefined, notices: undefined };
    this.parts = [...parts.states, ...parts.transitions.values()];
    this.#lifecycle = traced(alone, parts, (part) => this.#noted.push(part));
    this.#followsTask = lifecycle.notices !== undefined;
    const fixes = ["retry", "discard"].filter((type) => !events.some((event) => event.type === type));
    this.#commands = [...events, ...fixes.map((type) => ({ type }))].map((event) => {
      const { type, ...data } = event;
      const label = Object.keys(data).length === 0 ? type : `${type} ${JSON.stringify(data)}`;
      return { type: "command", label, event };
    });
  }

  create(id: string, input: unknown, now: number): Played {
    const event = { type: "create", input };
    return this.#apply(null, { kind: this.#lifecycle.name, id, event, create: {} }, now, false);
  }

  /** Throws whatever the machine, or the check of its context, does. */
  play({ entity, now, hasTaskEnded }: Spot, move: Move): Played {
    const ends = move.type === "end";
    const message: Message = { kind: entity.kind, id: entity.id, event: move.event, ...(ends && { patient: true }) };
    return this.#apply(entity, message, move.type === "wait" ? move.until : now, hasTaskEnded || ends);
  }

  /** A `succeed` has no output yet. The first move is what happens if nobody interferes. */
  movesAt(spot: Spot): Move[] {
    const { entity, now } = spot;
    const { call } = entity.pending;
    const timer = earliestTimer(entity.pending);
    const outside: Move[] = this.#commands.filter(({ event }) => this.#accepts(spot, event));
    if (timer !== null)
      outside.unshift({
        type: "wait",
        label: eventLabel(timer.type),
        event: { type: timer.type },
        until: Math.max(now, timer.at),
      });
    if (this.#followsTask && !spot.hasTaskEnded && !this.isOver(spot)) {
      for (const status of ["done", "cancelled"] as const)
        outside.push({ type: "end", label: `its task is ${status}`, event: { type: "task.ended", status } });
    }
    if (call === null) return outside;

    const error = { type: `${call.type}.error`, reason: "Error" };
    const failures: Move[] = [
      { type: "fail", label: `${call.type} fails`, event: error },
      { type: "fail", label: `${call.type} takes effect and fails`, event: error, unheard: true },
    ];
    const overtaking = outside
      .filter((move) => this.#withdraws(spot, move))
      .map((move): Move => ({ ...move, label: `${move.label} as ${call.type} takes effect`, unheard: true }));
    return [
      { type: "succeed", label: `${call.type} succeeds`, event: { type: `${call.type}.done` } },
      ...(this.#accepts(spot, error) ? failures : []),
      ...outside,
      ...overtaking,
    ];
  }

  isOver({ entity }: Spot): boolean {
    return isHistory(this.#lifecycle, entity);
  }

  isAtRest({ entity }: Spot): boolean {
    const { pending } = entity;
    return pending.call === null && earliestTimer(pending) === null && waitOf(this.#lifecycle, entity) === null;
  }

  /** A guard that throws is left for the real path to show. */
  #accepts({ entity, now }: Spot, event: AnyEvent): boolean {
    try {
      return accepts(this.#lifecycle, entity, event, { now, hooks: [] });
    } catch {
      return true;
    }
  }

  #withdraws(spot: Spot, move: Move): boolean {
    try {
      return this.play(spot, move).spot.entity.pending.call?.version !== spot.entity.pending.call?.version;
    } catch {
      return false;
    }
  }

  #apply(before: Entity | null, message: Message, now: number, hasTaskEnded: boolean): Played {
    const parts: string[] = (this.#noted = []);
    const machines = { [message.kind]: this.#lifecycle };
    const entities = new Map(before ? [[keyOf(before), before]] : []);
    let world = send({ machines, entities, now, hooks: [] }, [message]);
    // Time stands still, so a timer that is due fires within the step.
    for (let fired = 0; ; fired++) {
      const entity = world.entities.get(keyOf(message)) as Entity;
      const timer = earliestTimer(entity.pending);
      if (timer === null || timer.at > now) return { spot: { entity, now, hasTaskEnded }, parts };
      if (fired === pathLimits.stepsMax) throw new Error(`its timer ${eventLabel(timer.type)} is always due`);
      world = fire(world, { entity, ...timer });
    }
  }
}
