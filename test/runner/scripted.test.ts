import { expect, onTestFinished } from "vitest";
import { openStage } from "../../src/testing/scripted/stage.ts";
import { test } from "./rig.ts";

test("a runner takes a script's answer and usage as it does a real agent's", async ({ rig }) => {
  const stage = await openStage(rig.root, async ({ say }) => {
    await say("Looking.");
    return { answer: "Fixed.", usage: { inputTokens: 100, outputTokens: 20 } };
  });
  onTestFinished(() => stage.close());
  const exit = await rig.run(rig.prompt("Fix it.", {}, { launch: stage.launch({ env: {}, acp: {} }, rig.cwd) }));
  expect(exit).toMatchObject({ answer: "Fixed.", usage: { inputTokens: 100, outputTokens: 20, totalTokens: 120 } });
});
