import type { AnyStateMachine, AnyStateNode } from "xstate";
import type { Chart } from "./lifecycle.ts";
import { entryNames, metaOf, stateNodes } from "./states.ts";

type Action = AnyStateNode["entry"][number];

/** What XState's own actions carry, beside being functions. */
interface Builtin {
  readonly type?: string;
  readonly delay?: unknown;
  readonly assignment?: unknown;
  readonly collect?: unknown;
}

/** The named actions that `step` itself carries out, for the built-in kinds. */
export const engineActions: readonly string[] = ["send", "refuse", "copy", "ignore"];

const nameOf = (action: Action) =>
  typeof action === "function" ? null : typeof action === "string" ? action : action.type;
export const placeOf = ({ path }: AnyStateNode): string =>
  path.length === 0 ? "the machine" : `the state ${path.join(".")}`;
const ancestry = (node?: AnyStateNode): AnyStateNode[] => (node ? [node, ...ancestry(node.parent)] : []);

const spawns = /\bspawn(Child)?\(/;

/** Whether two states can be active at once: one holds the other, or they are in different regions. */
export function overlap(one: AnyStateNode, other: AnyStateNode): boolean {
  const shared = ancestry(one).find((node) => ancestry(other).includes(node));
  return shared === one || shared === other || shared?.type === "parallel";
}

/** One of XState's own actions, given by name or inline. Null for a name that is not one, and for a plain function. */
function builtinOf(machine: AnyStateMachine, action: Action): Builtin | null {
  const name = nameOf(action);
  const implementation: unknown = name === null ? action : machine.implementations.actions[name];
  return typeof implementation === "function" && "resolve" in implementation ? (implementation as Builtin) : null;
}

const transitionsOf = (node: AnyStateNode) => [...node.transitions.values(), node.always ?? []].flat();

function transitionActions(node: AnyStateNode): Action[] {
  return [...transitionsOf(node), ...(node.type === "compound" ? [node.initial] : [])].flatMap(
    ({ actions }) => actions,
  );
}

/** A machine's effects: the named actions of its states' `entry`, apart from XState's and the engine's. */
export function effectsOf(machine: AnyStateMachine, isOwn: boolean): string[] {
  const isEffect = (name: string) => builtinOf(machine, name) === null && (isOwn || !engineActions.includes(name));
  return [...new Set(stateNodes(machine.root).flatMap(entryNames))].filter(isEffect);
}

function* actionFlaws({ machine, isOwn }: Chart, effects: readonly string[], node: AnyStateNode): Generator<string> {
  const place = placeOf(node);
  // XState adds an action to `entry` and one to `exit` for each delay, so those come from the state as it was written.
  const written = (actions: unknown) => [actions ?? []].flat() as Action[];
  const sites = {
    entry: written(node.config.entry),
    exit: written(node.config.exit),
    transition: transitionActions(node),
  };
  for (const [site, actions] of Object.entries(sites)) {
    for (const action of actions) {
      const [name, builtin] = [nameOf(action), builtinOf(machine, action)];
      if (builtin === null) {
        if (name === null)
          yield `${place} has an inline function as an action, which nothing would run; make it an effect`;
        else if (site !== "entry" && (isOwn || !engineActions.includes(name)))
          yield `${place} has the effect ${name} on ${site === "exit" ? "its exit" : "a transition"}; ask for it in the entry of a state`;
        continue;
      }
      // What a function does when it is run can only be seen in its text.
      const { assignment, collect, delay } = builtin;
      const code = [collect, assignment, ...Object.values(assignment ?? {})]
        .filter((part) => typeof part === "function")
        .join();
      const type = builtin.type?.replace("xstate.", "") ?? "";
      const enqueued = effects.find((effect) =>
        new RegExp(`enqueue\\((\\{\\s*type:)?\\s*["']${effect}["']`).test(code),
      );
      if (spawns.test(code) || type === "spawnChild")
        yield `${place} uses spawn; a child would not be stored, so make it an effect`;
      else if (!["assign", "raise", "enqueueActions"].includes(type))
        yield `${place} uses ${type}, which needs a running actor; make it an effect`;
      else if (delay !== undefined) yield `${place} raises an event with a delay; use after, with a named delay`;
      else if (enqueued !== undefined)
        yield `${place} enqueues the effect ${enqueued}; name it in the entry of a state`;
    }
  }
}

function* effectFlaws({ machine, isOwn }: Chart, effects: readonly string[], node: AnyStateNode): Generator<string> {
  const askedBy = (state: AnyStateNode) => entryNames(state).filter((name) => effects.includes(name));
  const [effect] = askedBy(node);
  if (effect === undefined) return;
  const place = placeOf(node);
  const lineage = ancestry(node);
  const [, second] = lineage.flatMap(askedBy);
  if (second !== undefined)
    yield `${place} has the effects ${effect} and ${second} at once; an entity makes one call at a time`;
  // The built-in kinds' results are checked by the compiler, and their regions by their paths.
  if (!isOwn) return;
  const rival = stateNodes(machine.root).find(
    (other) => askedBy(other).length > 0 && !ancestry(other).includes(node) && overlap(node, other),
  );
  if (rival) yield `${place} and ${placeOf(rival)} have effects in parallel; an entity makes one call at a time`;
  if (![...lineage, ...stateNodes(node)].some(({ transitions }) => transitions.has(`${effect}.done`)))
    yield `${place} asks for ${effect}, and has no transition for ${effect}.done`;
  if (node.always?.some(({ guard, target }) => !guard && target?.some((to) => !ancestry(to).includes(node))))
    yield `${place} is always left at once, so its effect ${effect} would never be called`;
  const [onError] = lineage.flatMap(({ transitions }) => transitions.get(`${effect}.error`) ?? []);
  if (onError && !onError.guard && (onError.target?.includes(node) ?? true))
    yield `${place} does not leave on ${effect}.error; go to a state that waits, or remove the transition to have it retried`;
}

/** All that the engine could not honour in a chart, or would silently drop. */
export function* flawsOf(chart: Chart, effects: readonly string[]): Generator<string> {
  const { machine, statuses } = chart;
  for (const node of stateNodes(machine.root)) {
    const place = placeOf(node);
    if (node.invoke.length > 0)
      yield `${place} uses invoke; a child would not be stored, so name an effect in its entry`;
    if (node.type === "history") yield `${place} is a history state, and history is not stored`;
    for (const { delay } of node.after) {
      if (typeof delay !== "string")
        yield `${place} has the unnamed delay ${String(delay)}; name it in setup's delays, since a timer is stored by its name`;
      else if (delay.includes(".") || !(delay in machine.implementations.delays))
        yield `${place} has the delay ${delay}, which must be in setup's delays and have no dot`;
      else if (!/^(number|function)$/.test(typeof machine.implementations.delays[delay]))
        yield `${place} has the delay ${delay}, which must be a number of milliseconds or a function`;
    }
    if (node.type === "final" && entryNames(node).some((name) => effects.includes(name)))
      yield `${place} is final, so it could not take its effect's result`;
    const { status = "" } = metaOf(node);
    if (typeof status !== "string" && statuses === undefined) yield `${place} must have text as its meta.status`;
    for (const { guard } of transitionsOf(node)) {
      const name = typeof guard === "object" ? guard.type : guard;
      if (typeof name === "string" && !(name in machine.implementations.guards))
        yield `${place} has the guard ${name}, which is not in setup's guards`;
    }
    yield* actionFlaws(chart, effects, node);
    yield* effectFlaws(chart, effects, node);
  }
  const { root, config } = machine;
  if (typeof config.context === "function" && spawns.test(String(config.context)))
    yield "its context uses spawn; a child would not be stored, so make it an effect";
  const declaresStatus = (node: AnyStateNode): boolean => {
    const children = Object.values<AnyStateNode>(node.states);
    const covered = node.type === "parallel" ? children.some(declaresStatus) : children.every(declaresStatus);
    return metaOf(node).status !== undefined || (children.length > 0 && covered);
  };
  if (root.type !== "compound" && !declaresStatus(root))
    yield "it has no top-level state to take its status from; give a meta.status to the machine, or to each state of one region";
}
