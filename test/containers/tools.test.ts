import { expect } from "vitest";
import { test } from "../runner/rig.ts";
import { callWith, expectToolsThrough, post, runInside } from "./inside.ts";

test("a command with no network reaches its tools through nc", ({ rig }) => expectToolsThrough(rig, "nc"));

test("a command on the host's network reaches them too", async ({ rig }) => {
  await runInside(rig, rig.shell(post(`--post-data '${callWith("1")}'`)), [], "host");
  expect(JSON.parse(rig.log())).toMatchObject({ result: { content: [{ text: "Bearer run 1" }] } });
});

test("a command finds its signals inside, and nothing of ours is left there", async ({ rig }) => {
  const signals = [{ key: "ci", text: "绿色", payload: "x".repeat(500_000), at: "2030-01-01T00:00:00.000Z" }];
  const { call, probe } = await runInside(rig, rig.shell('cat "$MOORLINE_SIGNALS"', { signals }));
  expect(JSON.parse(rig.log())).toEqual(signals);
  expect(await probe.run(call(), "ls -A /tmp")).toEqual({ code: 0, stdout: "", stderr: "" });
});
