import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { assert, describe, expect } from "vitest";
import { runnerLimits } from "../../src/limits.ts";
import { unstorableEscape } from "../../src/machines/core/text.ts";
import type { ApprovalRequest, Runner } from "../../src/machines/run/runner.ts";
import { runners } from "../../src/runner/client/index.ts";
import type { KnownApproval } from "../../src/runner/runners.ts";
import { eventually, kill, type Rig, signal, test } from "./rig.ts";
import { calls, decisions, finishes, type Step, says, scripted } from "./scripted.ts";

async function shown(runner: Runner, known: KnownApproval | null = null): Promise<ApprovalRequest | null> {
  for (let session: string | null = null; ; ) {
    const news = await runners.watch(runner, "a", session, signal, known);
    if (news.type === "approval") return news.request;
    assert(news.type === "checkpoint", news.type);
    session = news.checkpoint.session;
  }
}

async function next(runner: Runner, known: KnownApproval | null = null): Promise<ApprovalRequest> {
  const request = await shown(runner, known);
  assert(request);
  return request;
}

const asking = (rig: Rig, prompt: readonly Step[], change = {}) =>
  rig.start(scripted(rig, { prompt }, { permissions: "ask" }, change));
const edits = (...ids: string[]): Step => ({ ask: ids.map((id) => ({ toolCallId: id, title: id, kind: "edit" })) });

describe.concurrent("under the policy ask", () => {
  test("requests are shown one at a time, to any node, and take one answer each", async ({ rig }) => {
    const runner = await asking(rig, [edits("one", "two", "three"), says("Done")]);
    const one = await next(runner);
    expect(await next(runner)).toEqual(one);
    const two = await next(runner, { id: one.id, answer: "approved" });
    expect(await next(runner, { id: one.id, answer: "denied" })).toEqual(two);
    const three = await next(runner, { id: two.id, answer: "denied" });
    const last = await runners.watch(runner, "a", "new", signal, { id: three.id, answer: "expired" });

    expect(last).toMatchObject({ type: "exited", exit: { reason: "turn_ended" } });
    expect([one.title, two.title, three.title]).toEqual(["one", "two", "three"]);
    expect(decisions(rig)).toEqual({ one: "allow_once", two: "reject_once", three: "reject_once" });
    expect(rig.log()).toMatch(/Allowed by a person: one[^]*Denied by a person: two[^]*in time: three/);
  });

  test("a request has what was announced before it, masked, bounded and kept off the record", async ({ rig }) => {
    const newText = `${"x".repeat(runnerLimits.approvalDiffCharsMax / 2 - 4)}hunter2-hunter2${"\0".repeat(1 << 20)}`;
    const content = [{ type: "diff", path: "/f", newText }];
    const call = calls("e", {
      title: "Use hunter2-hunter2",
      kind: "edit",
      rawInput: { key: "hunter2-hunter2" },
      content,
    });
    const large = { toolCallId: "large", rawInput: { text: "\ud800".repeat(1 << 20) } };
    const runner = await asking(rig, [call, { ask: [{ toolCallId: "e" }, large] }], { secrets: ["hunter2-hunter2"] });

    const first = await next(runner);
    expect(first).toMatchObject({ title: "Use ***", tool: "edit", input: { key: "***" }, diff: [{ oldText: null }] });
    expect(first.diff[0]?.newText).toMatch(/x\*\*\*.… \[\d+ more characters\]$/);
    expect(JSON.stringify(rig.files())).not.toContain("Use ");
    const second = await next(runner, { id: first.id, answer: "denied" });
    for (const json of [JSON.stringify(first), JSON.stringify(second)]) {
      expect(json.length).toBeLessThan(runnerLimits.approvalDiffCharsMax);
      expect(json).not.toMatch(unstorableEscape);
    }
  });

  test("a request that the agent takes back is said to be gone", async ({ rig }) => {
    const runner = await asking(rig, [{ ...edits("one"), withdrawAt: "go" }, { waitFor: "never" }]);
    const { id } = await next(runner);
    writeFileSync(join(rig.cwd, "go"), "");
    expect(await shown(runner, { id, answer: null })).toBeNull();
  });

  test("requests past the limit are denied, and a cancel answers those that wait", async ({ rig }) => {
    const ids = Array.from({ length: runnerLimits.approvalsWaitingMax + 1 }, (_, i) => `call ${i}`);
    const runner = await asking(rig, [edits(...ids)]);
    await rig.logged("Denied");
    await runners.terminate(runner, "a", signal);
    expect(Object.values(decisions(rig))).toEqual(["reject_once", ...ids.slice(1).map(() => "cancelled")]);
    expect((await rig.ended(runner)).exit.reason).toBe("cancelled");
  });

  test("an answer to a dead runner's request does not answer its successor's", async ({ rig }) => {
    const first = await rig.start(rig.prompt("edit f new", { permissions: "ask" }));
    const old = await next(first);
    await kill(first.process);
    await eventually(async () => (await runners.examine(first, "a")).processes === "dead");
    const session = (await runners.examine(first, "a")).checkpoint?.session ?? null;

    const second = await rig.start(rig.prompt("edit f new", { permissions: "ask", session }));
    const again = await next(second, { id: old.id, answer: "approved" });
    expect(again).toMatchObject({ title: "Edit f", diff: [{ oldText: null, newText: "new\n" }] });
    expect(existsSync(join(rig.cwd, "f"))).toBe(false);
    await runners.watch(second, "a", session, signal, { id: again.id, answer: "approved" });
    expect(readFileSync(join(rig.cwd, "f"), "utf8")).toBe("new\n");
  });
});

describe.concurrent("the no-progress limit", () => {
  const noProgressMs = 3000;

  test("does not count the wait for a person, and the deadline does", async ({ rig }) => {
    const runner = await asking(rig, [edits("one")], { noProgressMs, deadlineInMs: 3 * noProgressMs });
    const { id } = await next(runner);
    expect(await shown(runner, { id, answer: null })).toBeNull();
    expect((await rig.ended(runner)).exit.reason).toBe("deadline");
  });

  test("does not count a tool call in flight, and counts again after it", async ({ rig }) => {
    const prompt = [
      calls("build"),
      { workMs: 2 * noProgressMs },
      finishes("build"),
      says("Built"),
      { waitFor: "never" },
    ];
    expect((await rig.run(scripted(rig, { prompt }, {}, { noProgressMs }))).reason).toBe("no_progress");
    expect(rig.log()).toContain("Built");
  });
});
