import { realpathSync } from "node:fs";
import { basename } from "node:path";
import { expect } from "vitest";
import { exampleAgent, oddAgent, type Rig, test } from "../../runner/rig.ts";
import { withLibraries } from "../images.ts";
import { borrow, expectToolsThrough, runInside, withAgents } from "../inside.ts";

const listeners = {
  perl: borrow(await withLibraries("/usr/bin/perl")),
  python3: borrow([
    ...(await withLibraries("/usr/bin/python3")),
    `/usr/lib/${basename(realpathSync("/usr/bin/python3"))}`,
  ]),
  node: withAgents,
};

test.for(Object.entries(listeners))(
  "a command with no network reaches its tools through %s",
  ([name, mounts], { rig }) => expectToolsThrough(rig, name, mounts),
);

test("an agent with no network reaches them over HTTP", async ({ rig }) => {
  const agent = [...exampleAgent, "--sessions", "/tmp/sessions"];
  await runInside(rig, rig.prompt('tool first {"n":"ü"}\ntool second', {}, {}, agent), withAgents);
  expect(rig.log()).toContain('first: Bearer run {"n":"ü"}\nsecond: Bearer run {}\n');
});

test("an agent with no network reaches them over stdio", async ({ rig }) => {
  await runInside(rig, rig.prompt("", {}, {}, oddAgent("stdio-tools")), withAgents);
  expect(rig.log()).toContain('"name":"set_task_monitor"');
});

const readOnlyTmp = (rig: Rig) => [{ source: rig.cwd, target: "/tmp", readOnly: true }];

test("where the tools cannot be brought, the log says what is needed, and the command runs", async ({ rig }) => {
  const { exit } = await runInside(rig, rig.shell("echo ran"), readOnlyTmp(rig));
  expect(rig.log()).toContain("needs a /tmp to write in");
  expect(exit.code).toBe(0);
});

test("a command that cannot be given its signals does not run", async ({ rig }) => {
  const { exit } = await runInside(rig, rig.shell("echo ran", { signals: [] }), readOnlyTmp(rig));
  expect(rig.log()).toBe("moorline: could not write the run's signals in the container's /tmp.\n");
  expect(exit.code).toBe(125);
});
