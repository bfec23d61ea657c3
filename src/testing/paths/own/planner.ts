import { pathLimits } from "../../../limits.ts";
import { canonical } from "../../../machines/core/digest.ts";
import { stateName } from "../../../machines/core/states.ts";
import type { Model, Move, Played, Spot } from "./model.ts";

/** A move as it is foreseen. With no outcome, only making it will tell. */
interface Edge {
  readonly move: Move;
  readonly outcome: Played | null;
  readonly goals: readonly string[];
}

const placeOf = ({ entity, hasTaskEnded }: Spot) => `${stateName(entity.state)}/${hasTaskEnded}`;

/** Each move in each state is worth making once, even if it takes no transition. A task may end either way. */
const goalOf = (spot: Spot, { type, label, unheard }: Move) =>
  `${placeOf(spot)}/${type === "end" ? `end/${unheard}` : label}`;

const isDiscard = ({ move }: Edge) => move.event.type === "discard";

/**
 * Chooses paths through a chart whose effects' outputs are not known beforehand. It foresees that an effect will give
 * one of the outputs that it has given so far, and looks for the nearest thing that no path has really done.
 */
export class Planner {
  readonly #model: Model;
  readonly #done = new Set<string>();
  readonly #tries = new Map<string, number>();
  readonly #outputs = new Map<string, unknown[]>();

  constructor(model: Model) {
    this.#model = model;
  }

  /** The states and transitions that no path has taken. */
  missed(): string[] {
    return this.#model.parts.filter((part) => !this.#done.has(part));
  }

  note(parts: readonly string[], made?: { readonly from: Spot; readonly move: Move }): void {
    for (const part of parts) this.#done.add(part);
    if (made === undefined) return;
    const { from, move } = made;
    this.#done.add(goalOf(from, move));
    if (move.type !== "succeed") return;
    const { type, output } = move.event as { type: string; output?: unknown };
    const others = (this.#outputs.get(type) ?? []).filter((known) => canonical([known]) !== canonical([output]));
    this.#outputs.set(type, [output, ...others].slice(0, pathLimits.outputsKeptMax));
  }

  hasNews(from: Spot): boolean {
    return this.#search(from, (edge) => this.#isNews(edge)) !== null;
  }

  /** The labels of the shortest way to something new, which counts as a try at it. */
  toNews(from: Spot): string[] | null {
    const way = this.#search(from, (edge) => this.#isNews(edge));
    for (const goal of way?.at(-1)?.goals ?? []) this.#tries.set(goal, (this.#tries.get(goal) ?? 0) + 1);
    return way?.map(({ move }) => move.label) ?? null;
  }

  /** A way to its end if there is one, or else to rest. Discarding cleans nothing up, so it is the last resort. */
  toRest(from: Spot): string[] | null {
    const model = this.#model;
    const isOver = (spot: Spot) => model.isOver(spot) && model.isAtRest(spot);
    const isAtRest = (spot: Spot) => model.isAtRest(spot);
    for (const [isThere, isBarred] of [[isOver, isDiscard], [isAtRest, isDiscard], [isAtRest]] as const) {
      if (isThere(from)) return [];
      const way = this.#search(from, ({ outcome }) => outcome !== null && isThere(outcome.spot), isBarred);
      if (way !== null) return way.map(({ move }) => move.label);
    }
    return null;
  }

  #isNews({ goals }: Edge): boolean {
    return goals.some((goal) => !this.#done.has(goal) && (this.#tries.get(goal) ?? 0) < pathLimits.triesMax);
  }

  #edgesAt(spot: Spot): Edge[] {
    const foresee = (move: Move): Edge => {
      try {
        const outcome = this.#model.play(spot, move);
        return { move, outcome, goals: [goalOf(spot, move), ...outcome.parts] };
      } catch {
        return { move, outcome: null, goals: [goalOf(spot, move), `${goalOf(spot, move)}/throws`] };
      }
    };
    return this.#model.movesAt(spot).flatMap((move) => {
      if (move.type !== "succeed") return foresee(move);
      const outputs = this.#outputs.get(move.event.type);
      if (outputs === undefined) return { move, outcome: null, goals: [goalOf(spot, move)] };
      // Another call may give another output, as one that polls does.
      const isWorthRepeating = this.missed().some((part) => part.includes(`: ${move.event.type} #`));
      return outputs.map((output) => {
        const event = { ...move.event, output };
        const edge = foresee({ ...move, event });
        return isWorthRepeating ? { ...edge, goals: [...edge.goals, `${goalOf(spot, move)}/again`] } : edge;
      });
    });
  }

  /** Breadth first. A counter would make the graph endless, so only so many contexts are told apart in each state. */
  #search(from: Spot, isGoal: (edge: Edge) => boolean, isBarred?: (edge: Edge) => boolean): Edge[] | null {
    const seen = new Map<string, Set<string>>();
    const queue = [{ spot: from, way: [] as Edge[] }];
    for (const { spot, way } of queue) {
      const { context, pending } = spot.entity;
      const variants = seen.get(placeOf(spot)) ?? new Set();
      const timers = Object.entries(pending.timers).map(([name, at]) => [name, at - spot.now]);
      const variant = canonical([context, timers, pending.inbox ?? [], pending.call?.type ?? null]);
      if (variants.has(variant) || variants.size === pathLimits.contextsPerStateMax) continue;
      seen.set(placeOf(spot), variants.add(variant));
      for (const edge of this.#edgesAt(spot)) {
        if (isBarred?.(edge)) continue;
        if (isGoal(edge)) return [...way, edge];
        if (edge.outcome !== null) queue.push({ spot: edge.outcome.spot, way: [...way, edge] });
      }
    }
    return null;
  }
}
