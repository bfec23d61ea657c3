import { existsSync, readdirSync } from "node:fs";
import { expect } from "vitest";
import { gone, test } from "./rig.ts";

test("a command reads its signals from a file that is not in its directory, and goes with the runner", async ({
  rig,
}) => {
  const signals = [{ key: "ci", text: "绿色 $(id)\n", payload: { id: 1 }, at: "2030-01-01T00:00:00.000Z" }];
  const runner = await rig.start(rig.shell('echo "$MOORLINE_SIGNALS"; cat "$MOORLINE_SIGNALS"', { signals }));
  await rig.ended(runner);
  const [path = "", json = ""] = rig.log().split("\n");
  expect(JSON.parse(json)).toEqual(signals);
  expect(readdirSync(rig.cwd)).toEqual([]);
  await gone(runner.process);
  expect(existsSync(path)).toBe(false);
});
