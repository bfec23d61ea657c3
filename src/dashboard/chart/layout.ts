import elk, { type ElkExtendedEdge, type ElkNode } from "elkjs/lib/elk.bundled.js";
import type { ChartArrow, ChartState, Graph } from "./graph.ts";

// The text is monospaced (chart.css), so it can be measured without a browser.
export const name = { charWidth: 7.9, padding: 14, height: 32, dotWidth: 12 };
export const small = { charWidth: 6.7, height: 14 };
const lineCharsMax = { about: 30, effect: 30, event: 44 };
const smallRegionStatesMax = 6;

const spacing = {
  "elk.spacing.nodeNode": "22",
  "elk.spacing.edgeNode": "14",
  "elk.spacing.edgeEdge": "10",
  "elk.spacing.edgeLabel": "3",
  "elk.layered.spacing.nodeNodeBetweenLayers": "14",
  "elk.layered.spacing.edgeNodeBetweenLayers": "14",
  "elk.layered.spacing.edgeEdgeBetweenLayers": "8",
  "elk.layered.nodePlacement.strategy": "NETWORK_SIMPLEX",
};

export const idOf = (path: string): string => `state ${path}`;

/** A line of small text, with the class that styles it. */
export interface Line {
  readonly text: string;
  readonly style: "about" | "effect" | "event";
}

function wrapped(text: string, style: Line["style"]): Line[] {
  const lines = text.match(new RegExp(`\\S.{0,${lineCharsMax[style] - 1}}(?=\\s|$)|\\S+`, "g")) ?? [];
  return lines.map((line) => ({ text: line, style }));
}

/** What is written under a state's name. Arrows cross the top of a state that holds others, so it has only its effect. */
export function linesOfState({ about, effects, children }: ChartState): Line[] {
  const calls = effects.map((effect): Line => ({ text: `calls ${effect}`, style: "effect" }));
  return children.length > 0 ? calls : [...wrapped(about, "about"), ...calls];
}

export function linesOfArrow({ about, labels }: ChartArrow): Line[] {
  return [...wrapped(about, "about"), ...labels.flatMap((label) => wrapped(label, "event"))];
}

const widthOf = (lines: readonly Line[]) => Math.max(0, ...lines.map(({ text }) => text.length)) * small.charWidth;

function nodeOf(state: ChartState): ElkNode {
  const id = idOf(state.path);
  const lines = linesOfState(state);
  const height = name.height + lines.length * small.height;
  if (state.children.length > 0) {
    const layoutOptions = { ...spacing, "elk.padding": `[top=${height + 8},left=16,bottom=16,right=16]` };
    return { id, children: state.children.map(nodeOf), layoutOptions };
  }
  const nameWidth = state.name.length * name.charWidth + (state.initial ? name.dotWidth : 0);
  return { id, width: Math.max(nameWidth, widthOf(lines)) + 2 * name.padding, height };
}

const keptStraight = { "elk.layered.priority.straightness": "10", "elk.layered.priority.shortness": "10" };

/** Arrows that lead back are laid out reversed, so a chart reads downwards in the order of its machine's source. */
function edgeOf(arrow: ChartArrow, index: number): ElkExtendedEdge {
  const { from, to, about, back } = arrow;
  const lines = linesOfArrow(arrow);
  const size = { width: widthOf(lines) + 6, height: lines.length * small.height + 2 };
  return {
    id: `arrow ${index}`,
    sources: [idOf(back ? to : from)],
    targets: [idOf(back ? from : to)],
    labels: lines.length === 0 ? [] : [{ text: "label", ...size, layoutOptions: { "elk.edgeLabels.inline": "true" } }],
    layoutOptions: about === "" ? {} : keptStraight,
  };
}

const leavesIn = ({ children }: ChartState): number => children.reduce((sum, child) => sum + leavesIn(child), 0) || 1;

/** Edges that are never drawn. They put a large region above or below its neighbours, to keep the chart narrow. */
function stacking({ children }: ChartState): ElkExtendedEdge[] {
  return children.flatMap((state, index) => {
    const next = children[index + 1];
    const own = next?.region && Math.max(leavesIn(state), leavesIn(next)) > smallRegionStatesMax ? [next.path] : [];
    return [
      ...own.map((to) => ({ id: `above ${to}`, sources: [idOf(state.path)], targets: [idOf(to)] })),
      ...stacking(state),
    ];
  });
}

/** Places every state and arrow. The edges are in the order of the graph's arrows. */
export function layOut({ root, arrows }: Graph): Promise<ElkNode> {
  return new elk.default().layout<ElkNode>({
    id: "chart",
    children: [nodeOf(root)],
    edges: [...arrows.map(edgeOf), ...stacking(root)],
    layoutOptions: {
      ...spacing,
      "elk.algorithm": "layered",
      "elk.direction": "DOWN",
      "elk.hierarchyHandling": "INCLUDE_CHILDREN",
      "elk.json.shapeCoords": "ROOT",
      "elk.json.edgeCoords": "ROOT",
    },
  });
}
