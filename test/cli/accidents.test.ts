import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { openShell } from "./program.ts";

const main = fileURLToPath(new URL("../../accidents/main.ts", import.meta.url));

test.concurrent.for([
  { sabotage: "lost", fault: "a provider that removes a checkout with work in it" },
  { sabotage: "astray", fault: "a driver that takes a kept sandbox for gone" },
  { sabotage: "stuck", fault: "a driver that no fix gets to stop" },
])("the test of accidents catches $fault, and tells the story", async ({ sabotage }, context) => {
  const { code, stdout } = await openShell(context).run(`node ${main} --seed 12 --accidents 1 --sabotage ${sabotage}`);
  expect(stdout).toMatch(
    new RegExp(
      `^seed 12: ${sabotage}: .*The story:.*write-protect the data directory.*--seed 12 .*--sabotage ${sabotage}`,
      "s",
    ),
  );
  expect(code).toBe(1);
});
