import { useSignal } from "@preact/signals";
import type { TargetedPointerEvent, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Summary } from "../server/answers.ts";
import { useRead } from "../server/reads.ts";
import { getText } from "../server/request.ts";
import { isStuck } from "./badges.tsx";
import { Card } from "./heading.tsx";
import { Trouble } from "./loaded.tsx";

/** A chart shrinks to its window's width, but no further than its text can be read. */
const smallestScale = 0.8;
const smallestHeight = 240;

/** Puts a chart in its window, which ends where the screen does, so that its middle is seen without scrolling. */
function mount(drawing: string, viewport: HTMLElement): void {
  const chart = new DOMParser().parseFromString(drawing, "image/svg+xml").documentElement;
  const room = innerHeight - (viewport.getBoundingClientRect().top + scrollY) - 24;
  viewport.style.setProperty("--height", `${Math.max(room, smallestHeight)}px`);
  viewport.style.setProperty("--smallest", `${Number(chart.getAttribute("width")) * smallestScale}px`);
  viewport.replaceChildren(chart);
}

function light(viewport: HTMLElement, leaves: readonly string[]): void {
  const isActive = (path?: string) => leaves.some((leaf) => leaf === path || leaf.startsWith(`${path}.`));
  for (const part of viewport.querySelectorAll<SVGElement>("[data-state], [data-from]")) {
    part.classList.toggle("lit", isActive(part.dataset.state ?? part.dataset.from));
  }
}

/** Of states in parallel regions, the one in the largest region says the most. */
function foremost(viewport: HTMLElement, leaves: readonly string[]): string | undefined {
  const sizeOf = (leaf: string) =>
    viewport.querySelectorAll(`.box[data-state^="${CSS.escape(leaf.replace(/\..*/, "."))}"]`).length;
  return leaves.toSorted((a, b) => sizeOf(b) - sizeOf(a))[0];
}

/** Brings a state to the middle of as much of the window as is on the screen. */
function centre(viewport: HTMLElement, leaf: string): void {
  const box = viewport.querySelector(`.box[data-state="${CSS.escape(leaf)}"]`)?.getBoundingClientRect();
  if (box === undefined) return;
  const frame = viewport.getBoundingClientRect();
  const onScreen = Math.min(frame.height, innerHeight - frame.y);
  const height = onScreen > box.height ? onScreen : frame.height;
  viewport.scrollBy(box.x - frame.x + (box.width - frame.width) / 2, box.y - frame.y + (box.height - height) / 2);
}

function pan({ buttons, pointerType, movementX, movementY, target, currentTarget }: TargetedPointerEvent<Element>) {
  if (buttons === 1 && pointerType === "mouse" && target !== currentTarget) {
    currentTarget.scrollBy(-movementX, -movementY);
  }
}

/** An entity's machine, with its active states lit. It follows the one that was last entered. */
export function Statechart({ entity }: { entity: Summary }): VNode {
  const { kind, state } = entity;
  const chart = useRead({ key: ["chart", `${kind}.svg`], load: () => getText(`charts/${kind}.svg`) });
  const viewport = useRef<HTMLDivElement>(null);
  const lit = useRef<readonly string[]>([]);
  const view = useSignal({ isFitted: false, leaf: "" });
  const leaves = state.split(" ").sort((a, b) => b.split(".").length - a.split(".").length);

  useLayoutEffect(() => {
    if (viewport.current && chart.answer) mount(chart.answer, viewport.current);
  }, [chart.answer]);
  useLayoutEffect(() => {
    if (!viewport.current || !chart.answer) return;
    const entered = foremost(
      viewport.current,
      leaves.filter((leaf) => !lit.current.includes(leaf)),
    );
    if (entered !== undefined) view.value = { ...view.value, leaf: entered };
    lit.current = leaves;
    light(viewport.current, leaves);
  }, [chart.answer, state]);
  useLayoutEffect(() => {
    if (viewport.current) centre(viewport.current, view.value.leaf);
  }, [chart.answer, view.value]);

  const { isFitted } = view.value;
  const toolbar = (
    <>
      <div class="jumps">
        {leaves.map((leaf) => (
          <button class="small" title="Show in the chart" onClick={() => (view.value = { isFitted: false, leaf })}>
            {leaf.replaceAll(".", " › ")}
          </button>
        ))}
      </div>
      <button
        class="small"
        aria-pressed={isFitted}
        onClick={() => (view.value = { ...view.value, isFitted: !isFitted })}
      >
        Fit
      </button>
    </>
  );
  return (
    <div class={isStuck(entity) ? "statechart is-stuck" : "statechart"}>
      <Card title="Statechart" beside={toolbar}>
        <div
          ref={viewport}
          class={isFitted ? "viewport fitted" : "viewport"}
          tabIndex={0}
          role="group"
          aria-label="Chart"
          onPointerMove={pan}
        />
        {chart.answer === undefined && <Trouble reading={chart} />}
      </Card>
    </div>
  );
}
