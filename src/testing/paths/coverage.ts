import type { AnyActorScope, AnyMachineSnapshot, AnyStateMachine, AnyTransitionDefinition } from "xstate";
import { type Lifecycle } from "../../machines/core/lifecycle.ts";
import { stateNodes } from "../../machines/core/states.ts";
import { eventLabel } from "../../machines/core/timers.ts";

/** The name of every state and transition of a machine. */
interface Parts {
  readonly states: readonly string[];
  readonly transitions: ReadonlyMap<AnyTransitionDefinition, string>;
}

export function partsOf({ root }: AnyStateMachine): Parts {
  const transitions = new Map<AnyTransitionDefinition, string>();
  for (const node of stateNodes(root)) {
    for (const [type, choices] of [...node.transitions, ["always", node.always ?? []] as const]) {
      const trigger = eventLabel(type);
      choices.forEach((choice, index) =>
        transitions.set(choice, `${node.path.join(".") || "anywhere"}: ${trigger} #${index + 1}`),
      );
    }
  }
  return {
    states: stateNodes(root)
      .slice(1)
      .map(({ path }) => path.join(".")),
    transitions,
  };
}

/** The same lifecycle, which names each state that it is in and each transition that it takes, in every microstep. */
export function traced(lifecycle: Lifecycle, { transitions }: Parts, note: (part: string) => void): Lifecycle {
  const { machine } = lifecycle;
  const noteStates = ({ _nodes }: AnyMachineSnapshot) => {
    for (const { path } of _nodes) if (path.length > 0) note(path.join("."));
  };
  const watching = <A>(from: AnyMachineSnapshot, scope: AnyActorScope, move: () => A): A => {
    const inspection = scope.system.inspect((inspected) => {
      if (inspected.type !== "@xstate.microstep" || inspected._transitions.length === 0) return;
      for (const taken of inspected._transitions) note(transitions.get(taken) ?? "");
      noteStates(from);
      noteStates(inspected.snapshot as AnyMachineSnapshot);
    });
    try {
      return move();
    } finally {
      inspection.unsubscribe();
    }
  };
  const watched: Pick<AnyStateMachine, "transition" | "getInitialSnapshot"> = {
    transition: (snapshot, event, scope) => watching(snapshot, scope, () => machine.transition(snapshot, event, scope)),
    getInitialSnapshot: (scope, input) => {
      const { snapshot } = lifecycle.position(lifecycle.initialState);
      noteStates(snapshot);
      return watching(snapshot, scope, () => machine.getInitialSnapshot(scope, input));
    },
  };
  return { ...lifecycle, machine: Object.assign(Object.create(machine) as AnyStateMachine, watched) };
}
