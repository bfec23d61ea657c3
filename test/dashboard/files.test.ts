import { expect, test } from "vitest";
import { createMachine } from "xstate";
import { draw } from "../../src/dashboard/chart/draw.ts";
import { graphOf } from "../../src/dashboard/chart/graph.ts";
import { dashboardResponse } from "../../src/dashboard/index.ts";

test("the page may load only from its own server, and runs nothing inline", async () => {
  const policy = (await dashboardResponse("/"))?.headers.get("content-security-policy")?.split("; ");
  expect(policy).toEqual(expect.arrayContaining(["default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"]));
  expect(policy?.filter((directive) => !/^[a-z-]+ '(self|none)'$/.test(directive))).toEqual([]);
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
    { from: "power.off", to: "power.on", labels: ["press [isPlugged]"], back: false },
    { from: "power.on", to: "power.off", labels: ["<pull>", "after timeout"], back: true },
    { from: "bulb.whole", to: "bulb.blown", labels: [], back: false },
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
