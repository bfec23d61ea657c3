import { request } from "./api.ts";
import { fill, h } from "./dom.ts";
import { card } from "./parts.ts";

/** A machine's chart, in a window that can be moved over it. */
interface Statechart {
  readonly element: HTMLElement;
  /** Lights the active states, given as in an explanation, and brings the one that changed into view. */
  readonly light: (state: string, stuck: boolean) => Promise<void>;
}

/** A chart shrinks to its window's width, but no further than its text can be read. */
const smallestScale = 0.8;

async function load(kind: string, viewport: HTMLElement): Promise<Element> {
  const drawing = await (await request(`charts/${kind}.svg`)).text();
  const chart = new DOMParser().parseFromString(drawing, "image/svg+xml").documentElement;
  viewport.style.setProperty("--smallest", `${Number(chart.getAttribute("width")) * smallestScale}px`);
  return viewport.appendChild(chart);
}

function mark(chart: Element, leaves: readonly string[]): void {
  const isActive = (path?: string) => leaves.some((leaf) => leaf === path || leaf.startsWith(`${path}.`));
  for (const part of chart.querySelectorAll<SVGElement>("[data-state], [data-from]")) {
    part.classList.toggle("lit", isActive(part.dataset.state ?? part.dataset.from));
  }
}

function panByDragging(viewport: HTMLElement): void {
  viewport.addEventListener("pointermove", ({ buttons, pointerType, movementX, movementY, target }) => {
    if (buttons === 1 && pointerType === "mouse" && target !== viewport) viewport.scrollBy(-movementX, -movementY);
  });
}

/** The chart of one kind of entity. It is fetched when it is first lit. */
export function statechart(kind: string): Statechart {
  const viewport = h("div", { class: "viewport", tabindex: "0", role: "group", "aria-label": "Chart" });
  const jumps = h("div", { class: "jumps" });
  const fit = h("button", { "aria-pressed": "false", click: () => setFitted(fit.ariaPressed !== "true") }, "Fit");
  let leaves: readonly string[] = [];
  let followed = "";

  const centre = (leaf: string) => {
    followed = leaf;
    const box = viewport.querySelector(`.box[data-state="${CSS.escape(leaf)}"]`)?.getBoundingClientRect();
    if (box === undefined) return;
    const frame = viewport.getBoundingClientRect();
    viewport.scrollBy(
      box.x - frame.x + (box.width - frame.width) / 2,
      box.y - frame.y + (box.height - frame.height) / 2,
    );
  };
  const setFitted = (fitted: boolean, leaf = followed) => {
    fit.ariaPressed = String(fitted);
    viewport.classList.toggle("fitted", fitted);
    centre(leaf);
  };
  panByDragging(viewport);

  const light = async (state: string, stuck: boolean) => {
    const chart = viewport.firstElementChild ?? (await load(kind, viewport));
    // Of parallel regions, the one that is deepest in its states says the most.
    const next = state.split(" ").sort((a, b) => b.split(".").length - a.split(".").length);
    const entered = next.find((leaf) => !leaves.includes(leaf));
    leaves = next;
    mark(chart, leaves);
    element.classList.toggle("is-stuck", stuck);
    const jump = (leaf: string) =>
      h("button", { title: "Show in the chart", click: () => setFitted(false, leaf) }, leaf.replaceAll(".", " › "));
    fill(jumps, leaves.map(jump));
    if (entered !== undefined) centre(entered);
  };
  const element = card("Statechart", h("div", { class: "toolbar" }, jumps, fit), viewport);
  element.classList.add("statechart");
  return { element, light };
}
