import { afterAll, beforeAll, expect, inject, test } from "vitest";
import type { Moorline } from "../../src/index.ts";
import { createTestKit, type TestKit } from "../../src/testing/index.ts";

type Recover = Parameters<Moorline["runs"]["recover"]>[0];
type Findings = Partial<Omit<Recover, "checkpoint">> & { checkpoint?: Partial<Recover["checkpoint"]> };

let moorline: Moorline;
let kit: TestKit;
let tasks = 0;
beforeAll(async () => {
  kit = await createTestKit({ databaseUrl: inject("postgresUrl") });
  moorline = kit.moorline;
});
afterAll(() => kit.close());

/** A hosted run with a session. By default its host finds it dead, started, and with a matching checkpoint. */
async function hostedRun() {
  const taskId = `task${tasks++}`;
  const { runId } = await moorline.runs.start({ taskId, agent: "coder" });
  await moorline.waitFor({ kind: "run", id: runId, status: "running" });
  await moorline.runs.heartbeat({ runId, session: "s" });
  const recover = ({ checkpoint = {}, ...findings }: Findings = {}) =>
    moorline.runs.recover({
      runId,
      restart: "crash",
      runner: "dead",
      processes: "dead",
      started: true,
      ...findings,
      checkpoint: checkpoint && { agent: "coder", taskId, runId, session: "s", ...checkpoint },
    });
  return { taskId, runId, recover, explain: () => moorline.explain({ kind: "run", id: runId }) };
}

test.for<[Findings, string, held?: boolean]>([
  [{ checkpoint: { failed: true }, runner: "alive" }, "checkpoint_failed", true],
  [{ checkpoint: { failed: true } }, "checkpoint_failed"],
  [{ processes: "alive" }, "processes_alive", true],
  [{ processes: "unknown" }, "processes_alive", true],
  [{ runner: "unknown" }, "processes_alive", true],
  [{ checkpoint: { resumable: false } }, "resume_unsupported"],
  [{ checkpoint: { tenant: "other" } }, "checkpoint_mismatch"],
  [{ checkpoint: { agent: "other" } }, "checkpoint_mismatch"],
  [{ checkpoint: { taskId: "other" } }, "checkpoint_mismatch"],
  [{ checkpoint: { runId: "other" } }, "checkpoint_mismatch"],
  [{ checkpoint: { session: "other" } }, "checkpoint_mismatch"],
  [{ checkpoint: null }, "checkpoint_mismatch"],
  [{ started: false }, "checkpoint_mismatch"],
])("%j blocks a hosted run as %s", async ([findings, reason, held = false]) => {
  const { taskId, runId, recover, explain } = await hostedRun();
  const task = () => moorline.explain({ kind: "task", id: taskId });
  expect(await recover(findings)).toEqual({ kind: "blocked", reason, generation: 1 });
  expect(await explain()).toMatchObject({ status: "failed", reason, hold: held ? expect.any(String) : null });
  expect(await task()).toMatchObject({ status: "blocked", ownerRunId: held ? runId : null });
  if (held) await moorline.runs.resolve(runId);
  expect((await task()).ownerRunId).toBeNull();
});

test("a result comes before all other evidence", async () => {
  const { runId, recover } = await hostedRun();
  await moorline.runs.complete({ runId, verdict: "done" });
  expect(await recover({ runner: "alive", checkpoint: { failed: true } })).toMatchObject({ kind: "already_finalized" });
});

test.for([
  [{ assignee: "another" }, "task_reassigned"],
  [{ status: "done" }, "task_finished"],
  [{ status: "cancelled" }, "task_finished"],
] as const)("a task that became %j comes before a failed checkpoint and a live runner", async ([change, reason]) => {
  const { taskId, recover } = await hostedRun();
  await moorline.tasks.update({ taskId, ...change });
  expect(await recover({ runner: "alive", checkpoint: { failed: true } })).toMatchObject({ kind: "blocked", reason });
});

test("resuming and starting afresh spend three attempts, and reattaching spends none", async () => {
  const { recover, explain } = await hostedRun();
  const [alive, fresh] = [{ runner: "alive" }, { checkpoint: null, started: false }] as const;
  const claims = [];
  for (const findings of [alive, {}, alive, fresh, {}, alive]) claims.push(await recover(findings));
  const [reattach, resume] = ["reattach_existing_runner", "resume_dead_runner"];
  expect(claims).toEqual(
    [reattach, resume, reattach, "bootstrap_incomplete", resume, reattach].map((kind, index) => ({
      kind,
      reason: null,
      generation: index + 1,
    })),
  );
  expect((await explain()).status).toBe("running");
  expect(await recover()).toEqual({ kind: "blocked", reason: "attempts_spent", generation: 7 });
});

test("a claim is journalled with its evidence and the kind of restart", async () => {
  const { runId, recover } = await hostedRun();
  await recover({ restart: "graceful" });
  const [entry] = (await moorline.journal({ kind: "run", id: runId })).items;
  expect(entry).toMatchObject({
    event: "recover",
    detail: { restart: "graceful", evidence: { runner: "dead", started: true, checkpoint: { session: "s" } } },
  });
});
