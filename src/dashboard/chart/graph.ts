import type { AnyStateMachine, AnyStateNode } from "xstate";
import { eventLabel } from "../../machines/core/timers.ts";

/** A state of a machine. Its path is as in an explanation's `state`, and empty for the machine itself. */
export interface ChartState {
  readonly path: string;
  readonly name: string;
  readonly initial: boolean;
  /** It is one of several that are active together. */
  readonly region: boolean;
  readonly children: readonly ChartState[];
}

/** All the transitions from one state to another, with a label for each. */
export interface ChartArrow {
  readonly from: string;
  readonly to: string;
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

function stateOf(node: AnyStateNode): ChartState {
  const { parent } = node;
  return {
    path: pathOf(node),
    name: node.key,
    initial: parent?.type === "compound" && parent.initial.target.includes(node),
    region: parent?.type === "parallel",
    children: childrenOf(node).map(stateOf),
  };
}

function arrowsOf(node: AnyStateNode): ChartArrow[] {
  const labels = new Map<AnyStateNode, Set<string>>();
  for (const { eventType, guard, target = [] } of [...node.transitions.values(), node.always ?? []].flat()) {
    const event = eventLabel(eventType);
    const label = typeof guard === "string" ? `${event} [${guard}]`.trim() : event;
    for (const to of target) labels.set(to, (labels.get(to) ?? new Set<string>()).add(label));
  }
  const own = [...labels].map(([to, all]) => ({
    from: pathOf(node),
    to: pathOf(to),
    labels: [...all].filter(Boolean),
    back: to.order < node.order,
  }));
  return [...own, ...childrenOf(node).flatMap(arrowsOf)];
}

/** Reads a machine's states, and those of its transitions that have a target. */
export function graphOf({ root }: AnyStateMachine): Graph {
  return { root: stateOf(root), arrows: arrowsOf(root) };
}
