import elk, { type ElkExtendedEdge, type ElkNode, type ElkPoint } from "elkjs/lib/elk.bundled.js";
import type { ChartArrow, ChartState, Graph } from "./graph.ts";

// The text is monospaced (chart.css), so it can be measured without a browser.
const name = { charWidth: 7.9, padding: 14, height: 32 };
const label = { charWidth: 6.7, height: 14 };
const initialDotWidth = 12;
const cornerRadius = 8;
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

const idOf = (path: string) => `state ${path}`;

function nodeOf({ path, name: text, initial, children }: ChartState): ElkNode {
  const width = text.length * name.charWidth + 2 * name.padding + (initial ? initialDotWidth : 0);
  if (children.length === 0) return { id: idOf(path), width, height: name.height };
  return {
    id: idOf(path),
    children: children.map(nodeOf),
    layoutOptions: { ...spacing, "elk.padding": "[top=40,left=16,bottom=16,right=16]" },
  };
}

/** Arrows that lead back are laid out reversed, so a chart reads downwards in the order of its machine's source. */
function edgeOf({ from, to, labels, back }: ChartArrow, index: number): ElkExtendedEdge {
  const width = Math.max(0, ...labels.map(({ length }) => length)) * label.charWidth + 6;
  const size = { width, height: labels.length * label.height + 2 };
  return {
    id: `arrow ${index}`,
    sources: [idOf(back ? to : from)],
    targets: [idOf(back ? from : to)],
    labels: labels.length === 0 ? [] : [{ text: "label", ...size, layoutOptions: { "elk.edgeLabels.inline": "true" } }],
  };
}

const leavesIn = ({ children }: ChartState): number => children.reduce((sum, child) => sum + leavesIn(child), 0) || 1;

/** Edges that are never drawn. They put a region below a large one instead of beside it, to keep the chart narrow. */
function stacking({ children }: ChartState): ElkExtendedEdge[] {
  return children.flatMap((state, index) => {
    const next = children[index + 1];
    const own = next?.region && leavesIn(state) > smallRegionStatesMax ? [next.path] : [];
    return [
      ...own.map((to) => ({ id: `above ${to}`, sources: [idOf(state.path)], targets: [idOf(to)] })),
      ...stacking(state),
    ];
  });
}

const escaped = (text: string) => text.replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);

function tag(element: string, attributes: Record<string, string | number>, content = ""): string {
  const written = Object.entries(attributes).map(
    ([key, value]) => ` ${key}="${typeof value === "number" ? Math.round(value) : escaped(value)}"`,
  );
  return `<${element}${written.join("")}${content === "" ? "/>" : `>${content}</${element}>`}`;
}

interface Placed {
  readonly state: ChartState;
  readonly node: ElkNode;
}

function placed(state: ChartState, among: readonly ElkNode[] = []): Placed[] {
  const node = among.find(({ id }) => id === idOf(state.path));
  return node ? [{ state, node }, ...state.children.flatMap((child) => placed(child, node.children))] : [];
}

function drawBox({ state, node: { x = 0, y = 0, width = 0, height = 0 } }: Placed): string {
  const shape = state.region ? "region" : state.children.length > 0 ? "group" : "leaf";
  return tag("rect", { class: `box ${shape}`, "data-state": state.path, x, y, width, height, rx: cornerRadius });
}

function drawName({ state, node: { x = 0, y = 0 } }: Placed): string {
  const [left, middle] = [x + name.padding, y + name.height / 2];
  const dot = state.initial ? tag("circle", { cx: left + 2, cy: middle, r: 3 }) : "";
  const text = tag("text", { x: left + (state.initial ? initialDotWidth : 0), y: middle + 4 }, escaped(state.name));
  return tag("g", { class: state.children.length > 0 ? "name title" : "name", "data-state": state.path }, dot + text);
}

/** A line through the points, with its corners rounded. */
function line(points: readonly ElkPoint[]): string {
  const at = ({ x, y }: ElkPoint) => `${Math.round(x)} ${Math.round(y)}`;
  const towards = (from: ElkPoint, to: ElkPoint) => {
    const share = Math.min(0.5, cornerRadius / Math.hypot(to.x - from.x, to.y - from.y));
    return at({ x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share });
  };
  const steps = points.map((point, index) => {
    const [before, after] = [points[index - 1], points[index + 1]];
    if (before === undefined) return `M${at(point)}`;
    return after === undefined ? `L${at(point)}` : `L${towards(point, before)}Q${at(point)} ${towards(point, after)}`;
  });
  return steps.join("");
}

function drawArrow({ from, to, labels, back }: ChartArrow, edge: ElkExtendedEdge | undefined): string {
  const points = (edge?.sections ?? []).flatMap((part) => [part.startPoint, ...(part.bendPoints ?? []), part.endPoint]);
  const captions = (edge?.labels ?? []).flatMap(({ x = 0, y = 0, width = 0, height = 0 }) => [
    tag("rect", { x, y, width, height, rx: 4 }),
    ...labels.map((text, row) => tag("text", { x: x + width / 2, y: y + (row + 1) * label.height - 2 }, escaped(text))),
  ]);
  const parts = [tag("path", { d: line(back ? points.toReversed() : points) }), ...captions];
  return tag("g", { class: "arrow", "data-from": from, "data-to": to }, parts.join(""));
}

function arrowhead(id: string): string {
  const box = { viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 8, markerHeight: 8 };
  const placing = { markerUnits: "userSpaceOnUse", orient: "auto" };
  return tag("marker", { id, ...box, ...placing }, tag("path", { d: "M0 0L8 4L0 8z" }));
}

/** Lays a machine out and draws it as SVG, for chart.css to style. The same graph always gives the same text. */
export async function draw({ root, arrows }: Graph): Promise<string> {
  const layout = await new elk.default().layout<ElkNode>({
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
  const [width, height] = [Math.ceil(layout.width ?? 0), Math.ceil(layout.height ?? 0)];
  // The machine's own box is needed only as the start of arrows.
  const states = placed(root, layout.children).slice(arrows.some(({ from }) => from === root.path) ? 0 : 1);
  const lines = [
    tag("defs", {}, arrowhead("head") + arrowhead("lit-head")),
    ...states.map(drawBox),
    ...arrows.map((arrow, index) => drawArrow(arrow, layout.edges?.[index])),
    ...states.map(drawName),
  ];
  const frame = { xmlns: "http://www.w3.org/2000/svg", class: "chart", width, height };
  const about = { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `The states of the ${root.name}` };
  return tag("svg", { ...frame, ...about }, `\n${lines.join("\n")}\n`);
}
