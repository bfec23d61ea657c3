import {
  type AnyActorRef,
  type AnyActorScope,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  createEmptyActor,
} from "xstate";
import type { AnyEvent } from "./entity.ts";

/** An action as XState hands it over to be carried out. */
interface Action {
  readonly type: string;
  readonly params: unknown;
}

export const inertActor: AnyActorRef = createEmptyActor();
const idle = () => {};

/**
 * XState's pure `transition()`, and with no snapshot its `initialTransition()`, less the actor and the two actor
 * systems that those make and drop on each call. A chart invokes and spawns nothing, so one inert actor serves all.
 * This leans on XState's internals: its minor version is pinned, and a test compares the two.
 */
export function transition(
  machine: AnyStateMachine,
  snapshot: AnyMachineSnapshot | null,
  event: AnyEvent & { readonly input?: unknown },
): [AnyMachineSnapshot, Action[]] {
  const actions: Action[] = [];
  const scope: AnyActorScope = {
    self: inertActor,
    system: inertActor.system,
    id: "",
    sessionId: "",
    logger: idle,
    defer: idle,
    stopChild: idle,
    emit: idle,
    actionExecutor: (action) => void actions.push(action),
  };
  return [
    snapshot ? machine.transition(snapshot, event, scope) : machine.getInitialSnapshot(scope, event.input),
    actions,
  ];
}
