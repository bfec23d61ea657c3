import type { ElkExtendedEdge, ElkNode, ElkPoint } from "elkjs/lib/elk.bundled.js";
import { type ChartArrow, type ChartState, type Graph, mainStatesOf } from "./graph.ts";
import { idOf, type Line, layOut, linesOfArrow, linesOfState, name, small } from "./layout.ts";

const cornerRadius = 8;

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

function drawLines(lines: readonly Line[], x: number, top: number): string {
  const y = (row: number) => top + (row + 1) * small.height - 2;
  return lines.map(({ text, style }, row) => tag("text", { class: style, x, y: y(row) }, escaped(text))).join("");
}

function drawBox({ state, node: { x = 0, y = 0, width = 0, height = 0 } }: Placed, isMain: boolean): string {
  const shape = state.region ? "region" : state.children.length > 0 ? "group" : "leaf";
  const style = `box ${shape}${state.passing ? " passing" : ""}${isMain ? " main" : ""}`;
  return tag("rect", { class: style, "data-state": state.path, x, y, width, height, rx: cornerRadius });
}

function drawName({ state, node: { x = 0, y = 0 } }: Placed): string {
  const [left, middle] = [x + name.padding, y + name.height / 2];
  const dot = state.initial ? tag("circle", { cx: left + 2, cy: middle, r: 3 }) : "";
  const text = tag("text", { x: left + (state.initial ? name.dotWidth : 0), y: middle + 4 }, escaped(state.name));
  const content = dot + text + drawLines(linesOfState(state), left, middle + 8);
  return tag("g", { class: state.children.length > 0 ? "name title" : "name", "data-state": state.path }, content);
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

function drawArrow(arrow: ChartArrow, edge: ElkExtendedEdge | undefined): string {
  const { from, to, about, back } = arrow;
  const points = (edge?.sections ?? []).flatMap((part) => [part.startPoint, ...(part.bendPoints ?? []), part.endPoint]);
  const captions = (edge?.labels ?? []).flatMap(({ x = 0, y = 0, width = 0, height = 0 }) => [
    tag("rect", { x, y, width, height, rx: 4 }),
    drawLines(linesOfArrow(arrow), x + width / 2, y),
  ]);
  const parts = [tag("path", { d: line(back ? points.toReversed() : points) }), ...captions];
  return tag("g", { class: about === "" ? "arrow" : "arrow main", "data-from": from, "data-to": to }, parts.join(""));
}

function arrowhead(id: string): string {
  const box = { viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 8, markerHeight: 8 };
  const placing = { markerUnits: "userSpaceOnUse", orient: "auto" };
  return tag("marker", { id, ...box, ...placing }, tag("path", { d: "M0 0L8 4L0 8z" }));
}

/** Lays a machine out and draws it as SVG, for chart.css to style. The same graph always gives the same text. */
export async function draw({ root, arrows }: Graph): Promise<string> {
  const layout = await layOut({ root, arrows });
  const [width, height] = [Math.ceil(layout.width ?? 0), Math.ceil(layout.height ?? 0)];
  // The machine's own box is needed only as the start of arrows.
  const states = placed(root, layout.children).slice(arrows.some(({ from }) => from === root.path) ? 0 : 1);
  const main = mainStatesOf({ root, arrows });
  const lines = [
    tag("defs", {}, arrowhead("head") + arrowhead("main-head") + arrowhead("lit-head")),
    ...states.map((each) => drawBox(each, main.has(each.state.path))),
    ...arrows.map((arrow, index) => drawArrow(arrow, layout.edges?.[index])),
    ...states.map(drawName),
  ];
  const frame = { xmlns: "http://www.w3.org/2000/svg", class: "chart", width, height };
  const about = { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `The states of the ${root.name}` };
  return tag("svg", { ...frame, ...about }, `\n${lines.join("\n")}\n`);
}
