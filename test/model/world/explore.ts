import { hash } from "node:crypto";
import fc from "fast-check";
import { matchesState } from "xstate";
import { lifecycles } from "../../../src/kinds/index.ts";
import { type Entity, keyOf } from "../../../src/machines/core/entity.ts";
import { waitOf } from "../../../src/machines/core/lifecycle.ts";
import { stateName } from "../../../src/machines/core/states.ts";
import { eventLabel } from "../../../src/machines/core/timers.ts";
import { dawn } from "../../../src/testing/paths/samples.ts";
import { deliver, fire, type Machines, nextTimer } from "../../../src/testing/paths/world.ts";
import { commands, labelOfFix } from "./commands.ts";
import { answers, isPlainTruth, lateArrivals } from "./far-side.ts";
import { checkAlways, checkAtRest, observe } from "./promises.ts";
import { type Move, promise, type State, untouched } from "./state.ts";
import { stories } from "./stories.ts";

/** How many undisturbed steps a world may take to come to rest. */
const stepsToRestMax = 150;

/** A broken promise, with the moves that lead to it. `replay(story, transcript)` breaks it again. */
export class Counterexample extends Error {
  readonly transcript: readonly string[];

  constructor(story: string, transcript: readonly string[], cause: unknown) {
    const problem = cause instanceof Error ? cause.message : String(cause);
    super(`${problem}\nreplay(${JSON.stringify(story)}, ${JSON.stringify(transcript, null, 2)})`, { cause });
    this.transcript = transcript;
  }
}

const digests = new WeakMap<Entity, string>();

/** Versions only tell steps apart, so worlds that differ in nothing else are one. */
function identity({ world, far, line }: State): string {
  const entities = Array.from(world.entities.values(), (entity) => {
    const { state, context, pending } = entity;
    const { call, timers, outbox } = pending;
    if (!digests.has(entity))
      digests.set(entity, hash("sha1", JSON.stringify([state, context, call?.params, timers, outbox])));
    return digests.get(entity) ?? "";
  });
  return hash("sha1", JSON.stringify([world.now, line, far, entities.sort()]));
}

/** One story, and every way in which it can go. */
export class Exploration {
  /** For each world seen, the most departures that it has been explored with. */
  readonly seen = new Map<string, number>();
  /** Collects counterexamples instead of stopping at the first. */
  onFailure = (failure: Counterexample): void => {
    throw failure;
  };
  readonly #story: string;
  readonly #first: State;

  constructor(story: string, machines: Machines = lifecycles) {
    const world = { machines, now: dawn, hooks: stories[story]?.hooks ?? [], entities: new Map() };
    this.#story = story;
    this.#first = { world, far: untouched, line: 0 };
  }

  /** Every execution that departs from the undisturbed order at most so many times, each followed to its rest. */
  exhaust(departures: number): this {
    this.#visit(this.#first, [], departures);
    return this;
  }

  /** Random walks, in which any move may come next, each followed to its rest. A failing one is shrunk. */
  walk(seed: number, walks: number, length: number): this {
    const choices = fc.array(fc.nat(999), { maxLength: length, size: "max" });
    const walk = fc.property(choices, (picks) => {
      let [state, trail] = [this.#first, [] as readonly string[]];
      for (const pick of picks) {
        const { usual, others } = this.#moves(state);
        const moves = pick % 2 === 0 ? usual : others;
        const from = pick % 2 === 0 ? 0 : (pick >> 1) % Math.max(1, moves.length);
        const played = this.#playFirst([...moves.slice(from), ...moves.slice(0, from)], trail);
        if (played === null || identity(played[0]) === identity(state)) continue;
        [state, trail] = played;
        this.seen.set(identity(state), this.seen.get(identity(state)) ?? -1);
      }
      this.#visit(state, trail, 0);
    });
    const { failed, errorInstance } = fc.check(walk, { seed, numRuns: walks, unbiased: true });
    if (failed) throw errorInstance;
    return this;
  }

  /** Plays a transcript, and then lets the world come to rest. `onStep` is shown each world on the way. */
  replay(transcript: readonly string[], onStep?: (label: string, states: string[]) => void): void {
    let [state, trail] = [this.#first, [] as readonly string[]];
    for (const label of transcript) {
      const { usual, others } = this.#moves(state);
      const played = this.#playFirst(
        [...usual, ...others].filter((move) => move.label === label),
        trail,
      );
      if (played === null) throw new Error(`"${label}" cannot happen after ${trail.length} moves`);
      [state, trail] = played;
      onStep?.(
        label,
        Array.from(state.world.entities.values(), (entity) => `${keyOf(entity)}: ${stateName(entity.state)}`),
      );
    }
    this.#visit(state, trail, 0);
  }

  #visit(from: State, before: readonly string[], departures: number): void {
    const line = new Set<string>();
    try {
      for (let [state, trail] = [from, before]; ; ) {
        const key = identity(state);
        this.#judge(trail, () =>
          promise(
            !line.has(key) && line.size < stepsToRestMax,
            `"${trail.at(-1)}" leads round and round, never to rest`,
          ),
        );
        if ((this.seen.get(key) ?? -1) >= departures) return;
        this.seen.set(key, departures);
        line.add(key);
        const { usual, others } = this.#moves(state);
        const next = this.#playFirst(usual, trail);
        if (departures > 0) for (const move of others) this.#depart(move, trail, departures - 1);
        if (next === null) return this.#judge(trail, () => checkAtRest(state));
        [state, trail] = next;
      }
    } catch (error) {
      this.#report(error);
    }
  }

  #depart(move: Move, trail: readonly string[], departures: number): void {
    try {
      const played = this.#playFirst([move], trail);
      if (played !== null) this.#visit(...played, departures);
    } catch (error) {
      this.#report(error);
    }
  }

  #report(error: unknown): void {
    if (!(error instanceof Counterexample)) throw error;
    this.onFailure(error);
  }

  #judge<A>(trail: readonly string[], check: () => A): A {
    try {
      return check();
    } catch (error) {
      throw new Counterexample(this.#story, trail, error);
    }
  }

  #playFirst(moves: readonly Move[], trail: readonly string[]): [State, readonly string[]] | null {
    for (const { label, play } of moves) {
      const longer = [...trail, label];
      const state = this.#judge(longer, () => {
        const played = play();
        const observed = played && observe(played);
        if (observed) checkAlways(observed);
        return observed;
      });
      if (state) return [state, longer];
    }
    return null;
  }

  /**
   * `usual` is the undisturbed order: messages, healthy answers, the story, the fixes that stuck entities name, the
   * host finishing what is open, and time. `others` is everything that could happen instead.
   */
  #moves(state: State): { usual: Move[]; others: Move[] } {
    const { world, line } = state;
    const entities = [...world.entities.values()];
    const deliveries = entities.flatMap((entity) =>
      entity.pending.outbox.slice(0, 1).map(({ message }) => ({
        label: `${keyOf(entity)} delivers ${message.event.type}`,
        play: () => ({ ...state, world: deliver(world, entity) }),
      })),
    );
    const calls = entities.map((entity) => answers(state, entity));
    const lines = (stories[this.#story]?.lines ?? []).slice(line, line + 1).map(([label, command]) => ({
      label,
      play: () => ({ ...(command(state) ?? state), line: line + 1 }),
    }));
    const timer = nextTimer(world);
    const time = (timer ? [timer] : []).map((due) => ({
      label: `${keyOf(due.entity)} ${eventLabel(due.type)}`,
      play: () => ({ ...state, world: fire(world, due) }),
    }));

    const possible = entities.flatMap((entity) => commands(state, entity));
    const named = (label: string) => possible.filter((move) => move.label === label);
    const waits = entities.map((entity) => ({ entity, wait: waitOf(world.machines[entity.kind], entity) }));
    const fixes = waits.flatMap(({ entity, wait }) =>
      wait?.stuck && wait.fix ? [...named(`push ${keyOf(entity)}`), ...named(labelOfFix(wait.fix))] : [],
    );
    const reports = entities.flatMap((entity) =>
      matchesState("work.running.hosted", entity.state) ? named(`complete ${keyOf(entity)}`) : [],
    );
    const closings = entities.flatMap((entity) => {
      const isOpen = entity.kind === "task" && !["done", "cancelled"].includes(entity.status);
      return isOpen ? named(`finish ${keyOf(entity)}`) : [];
    });
    const healthy = entities.flatMap((entity, index) =>
      (calls[index] ?? []).filter(({ label }) => isPlainTruth(state, entity, label)),
    );
    return {
      usual: [...deliveries, ...healthy, ...lines, ...fixes, ...reports, ...time, ...closings],
      others: [...deliveries, ...calls.flat(), ...lateArrivals(state), ...lines, ...possible, ...time],
    };
  }
}

/** Plays a counterexample again, printing every entity's state after each move. */
export function replay(story: string, transcript: readonly string[]): void {
  new Exploration(story).replay(transcript, (label, states) => console.log([label, ...states].join("\n    ")));
}
