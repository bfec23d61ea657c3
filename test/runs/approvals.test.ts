import { expect, test } from "vitest";
import type { Options } from "../../src/index.ts";
import { operatorOf } from "../http/server.ts";
import { hookOf } from "../monitors/agent.ts";
import { eventually, managed } from "./managed.ts";
import { refusal, type Start } from "./scenario.ts";

/** A run whose agent asks for each of `titles` in turn, and answers with what it was told. */
async function asking(titles: string[], options: Partial<Options> = {}, start: Start = {}) {
  const m = await managed(options);
  await m.kit.script(async ({ ask }) => {
    const answers = [];
    for (const title of titles) answers.push(await ask({ title }));
    return { answer: answers.join() };
  });
  const runId = await m.start({ acp: { prompt: "Work.", permissions: "ask", approvalTimeout: "1h" }, ...start });
  const request = (title: string) =>
    eventually(async () => {
      const { approval } = await m.run(runId);
      return approval?.title === title && approval;
    });
  return { ...m, runId, request };
}

test("a request is shown, reaches the hook, outlasts a restart, and takes one answer", async () => {
  const onApproval = hookOf<"onApproval">();
  const { kit, runId, request, ended } = await asking(["Edit a.ts", "Edit b.ts"], { hooks: { onApproval } });
  const { id: approvalId } = await request("Edit a.ts");
  expect((await kit.moorline.status()).stuck).toMatchObject([
    {
      id: runId,
      wait: { reason: expect.stringContaining("Edit a.ts"), fix: `moorline approve ${runId} --approval=${approvalId}` },
    },
  ]);
  expect((await kit.moorline.status()).approvals).toMatchObject([
    { id: runId, taskId: "t", title: "agent", problem: null, approval: { id: approvalId, title: "Edit a.ts" } },
  ]);
  expect((await kit.moorline.list({ kind: "task" })).items).toMatchObject([{ title: "Work." }]);
  await kit.restart();
  expect((await request("Edit a.ts")).id).toBe(approvalId);

  const { runs } = kit.moorline;
  expect(await runs.approve({ runId, approvalId })).toMatchObject({ replayed: false });
  expect(await refusal(runs.deny({ runId, approvalId }))).toMatch(/^conflict/);
  const second = await request("Edit b.ts");
  expect(await refusal(runs.approve({ runId, approvalId }))).toMatch(/^conflict/);
  await runs.deny(runId);
  expect(await ended(runId)).toMatchObject({ status: "succeeded", answer: "true,false", approval: null });
  expect((await kit.moorline.status()).approvals).toEqual([]);
  expect(await runs.deny({ runId, approvalId: second.id })).toMatchObject({ replayed: true });
  expect(await refusal(runs.approve(runId))).toMatch(/^not_accepted/);
  await kit.quiet();
  expect(new Set(onApproval.mock.calls.map(([{ title }]) => title))).toEqual(new Set(["Edit a.ts", "Edit b.ts"]));
});

test("a request is denied at its time limit", async () => {
  const { kit, runId, request, ended } = await asking(["Edit a.ts"]);
  const { id: approvalId } = await request("Edit a.ts");
  await kit.advance("1h");
  expect(await ended(runId)).toMatchObject({ answer: "false" });
  expect(await refusal(kit.moorline.runs.approve({ runId, approvalId }))).toMatch(/^conflict: .* has expired$/);
  const { events } = await kit.moorline.runs.transcript({ runId });
  expect(events).toContainEqual(expect.objectContaining({ type: "permission", decision: "denied", by: "timeout" }));
});

test("a request takes no answer past its time limit, though no node was up to deny it", async () => {
  const { kit, runId, request } = await asking(["Edit a.ts"]);
  const { id: approvalId } = await request("Edit a.ts");
  await kit.restart({ supervise: false });
  await kit.advance("1h");
  expect(await refusal(kit.moorline.runs.approve({ runId, approvalId }))).toMatch(/^conflict: .* has expired$/);
});

test("over HTTP a request is answered, whatever its title holds, and a signal is sent", async () => {
  const { kit, runId, request, ended, nth } = await asking(["Edit \0 \ud83d", "Edit b.ts"]);
  const { post } = operatorOf(kit.moorline);
  const signal = { taskId: "t", key: "ci", payload: { passed: true } };
  expect(await post("/api/signals/send", signal)).toMatchObject({ status: 200, body: { replayed: false } });
  expect(await post("/api/signals/send", { ...signal, payload: 1 })).toMatchObject({ status: 409 });

  const { id: approvalId } = await request("Edit \ufffd \ufffd");
  const { seen } = await kit.moorline.explain({ kind: "run", id: runId });
  expect(await post("/api/runs/approve", { runId, approvalId })).toMatchObject({ status: 200 });
  await request("Edit b.ts");
  expect(await post("/api/runs/approve", { runId, seen })).toMatchObject({ status: 409 });
  await kit.script(({ prompt }) => ({ answer: prompt }));
  expect(await post("/api/runs/deny", { runId })).toMatchObject({ status: 200 });
  expect(await ended(runId)).toMatchObject({ answer: "true,false" });
  expect((await nth(2)).answer).toContain('{"passed":true}');
});

test("a request goes with its run", async () => {
  const { kit, runId, request, ended } = await asking(["Edit a.ts"]);
  await request("Edit a.ts");
  await kit.moorline.runs.cancel(runId);
  expect(await ended(runId)).toMatchObject({ status: "cancelled", approval: null });
  expect((await kit.moorline.status()).stuck).toEqual([]);
});

test("a run that is being cancelled asks nothing, and does not invite anyone to resolve it", async () => {
  const { kit, run, runId, request, ended } = await asking(["Edit a.ts"]);
  await request("Edit a.ts");
  await kit.restart({ supervise: false });
  await kit.moorline.runs.cancel(runId);
  expect(await run(runId)).toMatchObject({ wait: { reason: "its processes are being ended" }, actions: [] });
  expect((await kit.moorline.status()).approvals).toEqual([]);
  await kit.restart({ supervise: true });
  expect(await ended(runId)).toMatchObject({ status: "cancelled" });
});
