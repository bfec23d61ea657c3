import { fromTransition } from "xstate";
import { getShortestPaths } from "xstate/graph";
import { lifecycles } from "../../kinds/index.ts";
import { keyOf } from "../../machines/core/entity.ts";
import { type Lifecycle, waitOf } from "../../machines/core/lifecycle.ts";
import type { Kind } from "../../machines/core/protocols.ts";
import { stateName } from "../../machines/core/states.ts";
import { partsOf, traced } from "./coverage.ts";
import { gatesOf, hooksOf, type Move, movesOf, play } from "./moves.ts";
import { dawn } from "./samples.ts";
import { scenes } from "./scenes/index.ts";
import type { Scene } from "./scenes/scene.ts";
import type { Machines, World } from "./world.ts";

export interface Path {
  readonly scene: Scene;
  /** Each move, and the state in which it leaves the scene's entity. */
  readonly steps: readonly { readonly label: string; readonly type: Move["type"]; readonly state: string }[];
}

/** A machine's paths, and what they show of it. */
interface Survey {
  readonly states: number;
  readonly transitions: number;
  readonly paths: readonly Path[];
  /** The states and transitions that no path reaches. */
  readonly uncovered: readonly string[];
  /** The states from which no scene finds a way to rest. */
  readonly restless: readonly string[];
  /** For each state in which an entity can be stored, the first world found that has one there. */
  readonly examples: ReadonlyMap<string, { readonly scene: Scene; readonly world: World }>;
}

/** A node of the graph: a world, with the move that led to it and the parts of the machine which that took. */
interface Visit {
  readonly world: World;
  readonly previous: Visit | null;
  readonly move: Move | null;
  readonly parts: ReadonlySet<string>;
}

function stateOf(scene: Scene, world: World): string {
  return stateName(world.entities.get(keyOf(scene))?.state ?? "");
}

export function keyIn(scene: Scene, world: World): string {
  const entity = world.entities.get(keyOf(scene));
  return entity ? JSON.stringify([stateOf(scene, world), scene.facets(entity, world)]) : "";
}

export function isAtRest(scene: Scene, world: World): boolean {
  const entity = world.entities.get(keyOf(scene));
  if (entity === undefined || entity.pending.call !== null || Object.keys(entity.pending.timers).length > 0)
    return false;
  const wait = waitOf(world.machines[scene.kind] as Lifecycle, entity);
  return wait === null || wait.idle === true;
}

/** Anything at all can be written off, so that does not count as a way to rest. */
export function isWriteOff(move: Move | null): boolean {
  return move?.type === "command" && move.messages.some(({ event }) => "left" in event);
}

function trailOf(visit: Visit): Visit[] {
  return visit.previous === null ? [] : [...trailOf(visit.previous), visit];
}

/** One scene's graph. Every edge is kept with the shortest path to it, since any may take a transition of its own. */
function chart(scene: Scene, machines: Machines, noted: Set<string>, doubted: boolean) {
  const take = (previous: Visit, move: Move): Visit => {
    noted.clear();
    return { previous, move, world: play(scene, previous.world, move).world, parts: new Set(noted) };
  };
  const edges: Visit[] = [];
  const world = { machines, now: dawn, hooks: hooksOf(scene), gates: gatesOf(scene), entities: new Map() };
  const logic = fromTransition(
    (visit: Visit, { move }: { type: string; move: Move }): Visit => {
      const next = take(visit, move);
      edges.push(next);
      return next;
    },
    { world, previous: null, move: null, parts: new Set<string>() },
  );
  const nodes = getShortestPaths(logic, {
    events: ({ context }) => movesOf(scene, context.world, doubted).map((move) => ({ type: move.label, move })),
    serializeState: ({ context }) => keyIn(scene, context.world),
    serializeEvent: ({ type }) => type,
  }).map(({ state }) => state.context.world);

  // Working back from rest gives every node the first move of its shortest way there.
  const arrivals = Map.groupBy(edges, (edge) => keyIn(scene, edge.world));
  const ways = new Map(
    nodes
      .filter((node) => isAtRest(scene, node))
      .map((node): [string, string | undefined] => [keyIn(scene, node), undefined]),
  );
  for (const key of ways.keys()) {
    for (const { previous, move } of arrivals.get(key) ?? []) {
      const from = keyIn(scene, previous?.world ?? world);
      if (!ways.has(from) && !isWriteOff(move)) ways.set(from, move?.label);
    }
  }
  const toRest = (visit: Visit, been = new Set<string>()): Visit => {
    const key = keyIn(scene, visit.world);
    const move = movesOf(scene, visit.world, doubted).find(({ label }) => label === ways.get(key));
    return move === undefined || been.has(key) ? visit : toRest(take(visit, move), been.add(key));
  };
  return { scene, edges, nodes, toRest, rests: (node: World) => ways.has(keyIn(scene, node)) };
}

/**
 * Generates paths that together take every state and transition of a machine, each going on to rest if it can.
 * With `doubted`, every call is answered as it is after a crash.
 */
export function survey(kind: Kind, doubted = false, lifecycle: Lifecycle = lifecycles[kind]): Survey {
  const parts = partsOf(lifecycle.machine);
  const noted = new Set<string>();
  const machines = { ...lifecycles, [kind]: traced(lifecycle, parts, (part) => noted.add(part)) };
  const charts = (scenes[kind] ?? []).map((scene) => chart(scene, machines, noted, doubted));

  // The shortest path to each part, and then the longest of those first, so that it covers the others on its way.
  const candidates = charts.flatMap(({ edges, ...rest }) =>
    edges.map((edge) => ({ ...rest, edge, length: trailOf(edge).length })),
  );
  const shortest = new Map<string, (typeof candidates)[number]>();
  for (const candidate of candidates.sort((a, b) => a.length - b.length)) {
    for (const part of candidate.edge.parts) if (!shortest.has(part)) shortest.set(part, candidate);
  }
  const uncovered = new Set([...parts.states, ...parts.transitions.values()]);
  const paths: Path[] = [];
  for (const [part, { scene, edge, toRest }] of [...shortest].reverse()) {
    if (!uncovered.has(part)) continue;
    const trail = trailOf(toRest(edge));
    for (const visit of trail) for (const covered of visit.parts) uncovered.delete(covered);
    const steps = trail.flatMap(({ move, world }) =>
      move ? { label: move.label, type: move.type, state: stateOf(scene, world) } : [],
    );
    paths.push({ scene, steps });
  }

  const found = charts.flatMap(({ scene, nodes, rests }) =>
    nodes.filter(({ entities }) => entities.size > 0).map((world) => ({ scene, world, rests: rests(world) })),
  );
  const byState = [...Map.groupBy(found, ({ scene, world }) => stateOf(scene, world))];
  return {
    states: parts.states.length,
    transitions: parts.transitions.size,
    paths,
    uncovered: [...uncovered],
    restless: byState.filter(([, worlds]) => !worlds.some(({ rests }) => rests)).map(([state]) => state),
    examples: new Map(byState.flatMap(([state, worlds]) => worlds.slice(0, 1).map((first) => [state, first] as const))),
  };
}
