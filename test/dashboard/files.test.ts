import { expect, test } from "vitest";
import { and, createMachine, not, or, stateIn } from "xstate";
import { draw } from "../../src/dashboard/chart/draw.ts";
import { graphOf, mainPathOf } from "../../src/dashboard/chart/graph.ts";
import { dashboardResponse } from "../../src/dashboard/index.ts";
import { machines } from "../../src/kinds/machines.ts";

test("the page may load only from its own server, and runs nothing inline", async () => {
  const policy = (await dashboardResponse("/"))?.headers.get("content-security-policy")?.split("; ");
  expect(policy).toEqual(expect.arrayContaining(["default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"]));
  expect(policy?.filter((directive) => !/^[a-z-]+ '(self|none)'$/.test(directive))).toEqual([]);
});

test("the page's script is small, so it has none of the server's libraries in it", async () => {
  const script = await (await dashboardResponse("/assets/main.js"))!.text();
  expect(script).toContain("Needs attention");
  expect(script.length).toBeLessThan(150_000);
});

test.each(["/nothing", "/assets/", "/assets/../index.ts", "/assets/tsconfig.json", "/charts/constructor.svg"])(
  "%s is not one of the dashboard's files",
  async (path) => expect(await dashboardResponse(path)).toBeNull(),
);

const lamp = createMachine({
  id: "lamp",
  type: "parallel",
  states: {
    power: {
      initial: "off",
      states: {
        off: { on: { press: { guard: "isPlugged", target: "on" }, dust: {} } },
        on: { on: { "<pull>": "off" }, after: { timeout: "off" } },
      },
    },
    bulb: { initial: "whole", states: { whole: { always: { guard: () => false, target: "blown" } }, blown: {} } },
  },
});

test("a chart has an arrow for each pair of states, labelled with its events, timers and named guards", () => {
  expect(graphOf(lamp).arrows).toEqual([
    { from: "power.off", to: "power.on", about: "", labels: ["press [isPlugged]"], back: false },
    { from: "power.on", to: "power.off", about: "", labels: ["<pull>", "after timeout"], back: true },
    { from: "bulb.whole", to: "bulb.blown", about: "", labels: ["if […]"], back: false },
  ]);
});

test("an arrow that leads back still ends at its target, and a drawing is repeatable", async () => {
  const svg = await draw(graphOf(lamp));
  const number = (pattern: RegExp) => Number(pattern.exec(svg)?.[1]);
  const bottomOfOff = number(/"power.off" x="\d+" y="(\d+)"/) + number(/"power.off" x.*? height="(\d+)"/);
  expect(number(/data-to="power.off"><path d="[^"]* (\d+)"/)).toBe(bottomOfOff);
  expect(svg).toContain("&#60;pull&#62;");
  expect(await draw(graphOf(lamp))).toBe(svg);
});

const isWarm = () => true;
const kettle = createMachine({
  id: "kettle",
  initial: "idle",
  states: {
    idle: {
      on: { press: { target: "heating", description: "Someone wants <tea>" }, knock: "heating", drop: "broken" },
    },
    heating: {
      initial: "slowly",
      states: {
        slowly: { description: "Brings the water up to the boil, however long that takes", entry: "heat" },
        fast: {},
      },
      on: {
        click: [
          { guard: and([not("isDry"), or([isWarm, stateIn({ heating: "fast" })])]), target: "idle" },
          { target: "broken" },
        ],
      },
    },
    broken: {},
  },
});

test("a composite guard is spelled out, and what is taken otherwise says so", () => {
  const { arrows } = graphOf(kettle);
  expect(arrows.filter(({ from }) => from === "heating").flatMap(({ labels }) => labels)).toEqual([
    "click [not isDry and (isWarm or in heating.fast)]",
    "click [else]",
  ]);
});

test("the described transitions are the main path, whose states show their descriptions and effects", async () => {
  const main = mainPathOf(graphOf(kettle))!;
  expect(main.arrows).toEqual([
    { from: "idle", to: "heating", about: "Someone wants <tea>", labels: ["press"], back: false },
  ]);
  const drawn = [...(await draw(main)).matchAll(/<text[^>]*>([^<]*)/g)].map(([, text]) => text);
  expect(drawn.join("|")).toBe(
    "Someone wants &#60;tea&#62;|press|idle|heating|slowly|Brings the water up to the|boil, however long that takes|calls heat",
  );
  expect(mainPathOf(graphOf(lamp))).toBeNull();
});

test("the run's main path leads without a gap from its first state to a committed end", () => {
  const { arrows } = mainPathOf(graphOf(machines.run))!;
  const reached = new Set(["work.new"]);
  for (const state of reached) {
    const { initial } = state.split(".").reduce((node, key) => node.states[key]!, machines.run.root).config;
    if (typeof initial === "string") reached.add(`${state}.${initial}`);
    for (const { from, to } of arrows) if (from === state) reached.add(to);
  }
  expect(reached).toContain("work.ended.committed");
});
