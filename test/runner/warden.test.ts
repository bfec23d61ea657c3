import { readFileSync } from "node:fs";
import { describe, expect } from "vitest";
import { findProcesses } from "../../src/process/end.ts";
import { orNull } from "../../src/process/errors.ts";
import { runners } from "../../src/runner/client/index.ts";
import { eventually, gone, kill, type Rig, test } from "./rig.ts";

const stubborn = "trap '' TERM; setsid sleep 600 & echo started; while :; do sleep 0.1; done";
const agentOf = (rig: Rig) => findProcesses({ marker: { name: "RIG", value: rig.root } });
const wardensOf = (rig: Rig) =>
  findProcesses({ directory: rig.directory }).filter(({ pid }) =>
    orNull(() => readFileSync(`/proc/${pid}/cmdline`, "utf8").includes("moorline-warden")),
  );

describe.concurrent("a runner's warden", () => {
  for (const limit of ["deadlineInMs", "lingerMs"]) {
    test(`ends the agent of a killed runner after ${limit}, and then itself`, async ({ rig }) => {
      const runner = await rig.start(rig.shell(stubborn, { [limit]: 5000 }));
      await rig.logged("started");
      await kill(runner.process);
      await eventually(() => agentOf(rig).length + wardensOf(rig).length === 0);
      expect(await runners.examine(runner, "a")).toMatchObject({ processes: "dead" });
    });
  }

  test("is replaced if it is killed", async ({ rig }) => {
    const runner = await rig.start(rig.shell("echo started; sleep 600"));
    await rig.logged("started");
    const [first] = wardensOf(rig);
    await kill(first!);
    await eventually(() => wardensOf(rig).length === 1);
    await kill(runner.process);
    await eventually(() => findProcesses({ directory: rig.directory }).length === 2);
    expect(agentOf(rig)).not.toEqual([]);
  });

  test("is gone before a runner that ends well", async ({ rig }) => {
    const runner = await rig.start(rig.shell("true"));
    await gone(runner.process);
    expect(findProcesses({ directory: rig.directory })).toEqual([]);
  });
});
