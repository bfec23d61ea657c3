import assert from "node:assert/strict";
import type { ContextFrom } from "xstate";
import type { CommandOf, EffectCall, InputOf, OwnKind } from "../../../kinds/core/own.ts";
import { withEffects } from "../../../kinds/define.ts";
import { pathLimits } from "../../../limits.ts";
import type { Lifecycle } from "../../../machines/core/lifecycle.ts";
import { stateName } from "../../../machines/core/states.ts";
import type { Crash } from "../replay.ts";
import { openRig } from "../rig.ts";
import { dawn } from "../samples.ts";
import { Model, type Move, type Spot } from "./model.ts";
import { Planner } from "./planner.ts";
import { type Course, Walk } from "./walk.ts";

/** A path's entity as it was left, and the steps that it took. */
interface EndedPath<K extends OwnKind> {
  readonly tenant: string;
  readonly id: string;
  readonly status: string;
  readonly context: ContextFrom<K["machine"]>;
  readonly steps: readonly string[];
}

/** One of the host's own kinds, and what its paths cannot make up. */
export type OwnPathOptions<K extends OwnKind = OwnKind> = {
  readonly kind: K;
  /** Each is sent in every state that accepts it. So are `retry` and `discard`, without being listed. */
  readonly events?: readonly NoInfer<CommandOf<K>>[];
  /** Assert on your far side here, and clean it up. Paths run one at a time. */
  readonly afterPath?: (path: EndedPath<NoInfer<K>>) => unknown;
  /** The states and transitions that no path need reach, named as a failure names them. */
  readonly mayMiss?: readonly string[];
  /** Without one, each case starts a throwaway Postgres. */
  readonly databaseUrl?: string;
} & (undefined extends InputOf<K> ? { readonly input?: NoInfer<InputOf<K>> } : { readonly input: NoInfer<InputOf<K>> });

interface Guides {
  readonly lifecycle: Lifecycle;
  readonly model: Model;
  readonly planner: Planner;
}

/** Takes a new entity to whatever is new for as long as there is any, and then to rest. */
async function takePath(course: Course, { lifecycle, model, planner }: Guides, { input, afterPath }: OwnPathOptions) {
  const walk = new Walk(course);
  const steps: string[] = [];
  const arrive = async (label: string, expected: Spot): Promise<Spot> => {
    const entity = await walk.settled();
    const [state, wanted] = [stateName(entity.state), stateName(expected.entity.state)];
    steps[steps.length - 1] = `${label} -> ${state}`;
    assert.equal(state, wanted, `it is in ${state}, and its machine alone gives ${wanted}; is the machine pure?`);
    return { ...expected, entity };
  };
  const take = async (from: Spot, planned: Move) => {
    if (steps.push(planned.label) > 2 * pathLimits.stepsMax) throw new Error("it does not come to rest");
    const move = await walk.begin(planned, from.entity);
    const { spot, parts } = model.play(from, move);
    await walk.finish(move, from.entity);
    planner.note(parts, { from, move });
    return arrive(move.label, spot);
  };

  try {
    steps.push("create");
    const born = model.create(walk.id, input, course.now);
    await walk.create(input, lifecycle.leader?.(born.spot.entity.context).id);
    planner.note(born.parts);
    let spot = await arrive("create", born.spot);
    for (let idleSteps = 0; ; ) {
      const news = steps.length < pathLimits.stepsMax ? planner.toNews(spot) : null;
      const plan = news ?? planner.toRest(spot);
      if (plan?.length === 0) break;
      // An effect may yet give an output that leads somewhere, as one that polls does.
      const [unaided] = model.movesAt(spot).filter(({ type }) => type === "succeed" || type === "wait");
      if (plan === null && (unaided === undefined || ++idleSteps > pathLimits.idleStepsMax))
        throw new Error(`there is no way to rest from the state ${stateName(spot.entity.state)}`);
      for (const label of plan ?? [unaided?.label]) {
        const move = model.movesAt(spot).find((possible) => possible.label === label);
        if (move === undefined) break;
        spot = await take(spot, move);
      }
    }
    const { status, context } = spot.entity;
    await afterPath?.({ tenant: walk.tenant, id: walk.id, status, context, steps });
  } catch (error) {
    const problem = error instanceof Error ? error.message : String(error);
    const cause = (error instanceof Error ? error.cause : undefined) ?? error;
    throw new Error(`${course.kind.name}: ${problem}\nThe path so far:\n  ${steps.join("\n  ")}`, { cause });
  } finally {
    await course.rig.vacate(walk.tenant);
  }
}

/** Takes paths through a host's kind until none would do anything new. */
export async function explore(options: OwnPathOptions, crash: Crash | null): Promise<void> {
  const { events = [], mayMiss = [], input, databaseUrl } = options;
  const calls: EffectCall[] = [];
  const errors: unknown[] = [];
  const watched = Object.entries(options.kind.effects).map(([name, effect]) => [
    name,
    (params: never, call: EffectCall) => {
      calls.push(call);
      return effect(params, call);
    },
  ]);
  const kind = withEffects(options.kind, Object.fromEntries(watched));
  const model = new Model(kind.lifecycle, events);
  const planner = new Planner(model);
  const unknown = mayMiss.find((part) => !model.parts.includes(part));
  if (unknown !== undefined) throw new Error(`mayMiss: ${kind.name} has no state or transition "${unknown}"`);

  const rig = await openRig(databaseUrl, { onError: (error) => void errors.push(error) }, false, [kind]);
  const course = { rig, kind, crash, calls, errors, now: dawn };
  try {
    do await takePath(course, { lifecycle: kind.lifecycle, model, planner }, options);
    while (planner.hasNews(model.create("next", input, course.now).spot));
  } finally {
    await rig[Symbol.asyncDispose]();
  }
  const missed = planner.missed().filter((part) => !mayMiss.includes(part));
  if (missed.length > 0)
    throw new Error(`${kind.name}: no path reached these; add to events, or to mayMiss:\n  ${missed.join("\n  ")}`);
}
