import type { AnyStateMachine, AnyStateNode } from "xstate";
import { effectsOf } from "../../machines/core/flaws.ts";
import { entryNames, stateNodes } from "../../machines/core/states.ts";
import { labelOf } from "./labels.ts";

/** A state of a machine. Its path is as in an explanation's `state`, and empty for the machine itself. */
export interface ChartState {
  readonly path: string;
  readonly name: string;
  /** Its `description`, or nothing. */
  readonly about: string;
  readonly effects: readonly string[];
  readonly initial: boolean;
  /** It only chooses the next state, so no entity is ever found in it. */
  readonly passing: boolean;
  /** It is one of several that are active together. */
  readonly region: boolean;
  readonly children: readonly ChartState[];
}

/** The transitions from one state to another, with a label for each. */
export interface ChartArrow {
  readonly from: string;
  readonly to: string;
  /** Their `description`, or nothing. An arrow that has one is part of the machine's main path. */
  readonly about: string;
  readonly labels: readonly string[];
  /** It leads to a state that the machine declares earlier. */
  readonly back: boolean;
}

/** What there is to draw of a machine, as plain data. */
export interface Graph {
  readonly root: ChartState;
  readonly arrows: readonly ChartArrow[];
}

const pathOf = (node: AnyStateNode) => node.path.join(".");
const childrenOf = (node: AnyStateNode): AnyStateNode[] => Object.values(node.states);

function stateOf(node: AnyStateNode, effects: readonly string[]): ChartState {
  const { parent } = node;
  return {
    path: pathOf(node),
    name: node.key,
    about: node.description ?? "",
    effects: entryNames(node).filter((name) => effects.includes(name)),
    initial: parent?.type === "compound" && parent.initial.target.includes(node),
    region: parent?.type === "parallel",
    passing: node.type === "atomic" && (node.always ?? []).some(({ guard }) => guard === undefined),
    children: childrenOf(node).map((child) => stateOf(child, effects)),
  };
}

function arrowsOf(node: AnyStateNode): ChartArrow[] {
  const all = [...node.transitions.values(), node.always ?? []].flatMap((choices) =>
    choices.flatMap((choice, position) =>
      (choice.target ?? []).map((to) => ({ to, label: labelOf(choice, position), about: choice.description })),
    ),
  );
  // A description speaks for its own transition only, which so gets an arrow of its own.
  const groups = Map.groupBy(all, ({ to, about }) => `${to.id} ${about}`);
  return [...groups.values()].flatMap((same) =>
    same.slice(0, 1).map(({ to, about = "" }) => ({
      from: pathOf(node),
      to: pathOf(to),
      about,
      labels: [...new Set(same.map(({ label }) => label))].filter(Boolean),
      back: to.order < node.order,
    })),
  );
}

/** Reads a machine's states, and those of its transitions that have a target. */
export function graphOf(machine: AnyStateMachine, isOwn = false): Graph {
  const { root } = machine;
  return { root: stateOf(root, effectsOf(machine, isOwn)), arrows: stateNodes(root).flatMap(arrowsOf) };
}

/** The paths of the states that the described arrows join, and of those that entering them starts in. */
export function mainStatesOf({ root, arrows }: Graph): ReadonlySet<string> {
  const main = new Set(arrows.flatMap(({ from, to, about }) => (about === "" ? [] : [from, to])));
  const descend = ({ path, children }: ChartState): void => {
    for (const child of children) {
      if (child.initial && main.has(path)) main.add(child.path);
      descend(child);
    }
  };
  descend(root);
  return main;
}

/** Only the arrows that are described, and their states. Null if none is. */
export function mainPathOf(graph: Graph): Graph | null {
  const main = mainStatesOf(graph);
  const kept = (state: ChartState): ChartState[] => {
    const children = state.children.flatMap(kept);
    return children.length > 0 || main.has(state.path) ? [{ ...state, children }] : [];
  };
  const [root] = kept(graph.root);
  return root === undefined ? null : { root, arrows: graph.arrows.filter(({ about }) => about !== "") };
}
