// XState's `assign` copies the context in a way that turns a large one into a slow dictionary, and then works the
// whole state value out again. That was a quarter of the time in the built-in machines, so for them `step` does it
// more plainly. Like `transition.ts`, this leans on XState's internals, and a test compares the results.

import { type AnyActorScope, type AnyMachineSnapshot, type AnyStateMachine, assign, enqueueActions } from "xstate";
import { stateNodes } from "./states.ts";
import { inertActor } from "./transition.ts";

type Args = { readonly context: object; readonly event: unknown };
type Assignment = ((args: Args, params: unknown) => object) | Record<string, unknown>;

type Resolve = (
  scope: AnyActorScope,
  snapshot: AnyMachineSnapshot,
  args: Args,
  params: unknown,
  action: { readonly assignment: Assignment },
  extra: unknown,
) => readonly [snapshot: AnyMachineSnapshot, params?: unknown, enqueued?: unknown[]];

const resolveOf = (action: unknown) => (action as { resolve: Resolve }).resolve;
const usual = { assign: resolveOf(assign({})), enqueue: resolveOf(enqueueActions(() => {})) };

function assigned(assignment: Assignment, args: Args, params: unknown): object {
  if (typeof assignment === "function") return { ...args.context, ...assignment(args, params) };
  const context: Record<string, unknown> = { ...args.context };
  for (const [key, value] of Object.entries(assignment))
    context[key] = typeof value === "function" ? value(args, params) : value;
  return context;
}

const quickAssign: Resolve = (scope, snapshot, args, params, action, extra) =>
  scope.self === inertActor
    ? [{ ...snapshot, context: assigned(action.assignment, args, params) }]
    : usual.assign(scope, snapshot, args, params, action, extra);

const quickEnqueue: Resolve = (scope, snapshot, args, params, action, extra) => {
  const resolved = usual.enqueue(scope, snapshot, args, params, action, extra);
  resolved[2]?.forEach(quicken);
  return resolved;
};

function quicken(action: unknown): void {
  const resolve = resolveOf(action);
  if (resolve === usual.assign) (action as { resolve: Resolve }).resolve = quickAssign;
  else if (resolve === usual.enqueue) (action as { resolve: Resolve }).resolve = quickEnqueue;
}

/** In any actor but `step`'s, the machine goes on using XState's own. */
export function quickenAssigns({ root }: AnyStateMachine): void {
  for (const node of stateNodes(root)) {
    const transitions = [...node.transitions.values(), node.always ?? []].flat();
    [...node.entry, ...node.exit, ...transitions.flatMap(({ actions }) => actions)].forEach(quicken);
  }
}
