import { expect, test } from "vitest";
import { waiting } from "../monitors/agent.ts";
import { type Scenario, scenario } from "../runs/scenario.ts";
import { eventually } from "./support.ts";

/** Makes entities look as if newer code had written them, or takes that back. */
async function addToFormat(s: Scenario, where: string, more: number) {
  await s.sql(`update $schema.entities set version = version + 1, snapshot = jsonb_set(snapshot::jsonb, '{format}',
    to_jsonb((snapshot->>'format')::integer + ${more}))::json where ${where}`);
}

/** A shared workspace that has put off telling its first run that it is ready. That run can be read again. */
async function withNewsPutOff() {
  const s = await scenario();
  await s.api.sources.define({ sourceId: "all", provider: "fake", repository: "all.git", mode: "shared_workspace" });
  const preparing = s.provider.faults.pause("prepare");
  const { runId } = await s.api.runs.start({ taskId: "first", sourceId: "all" });
  await preparing.reached;
  await addToFormat(s, "kind = 'run'", 1);
  preparing.resume();
  await s.kit.quiet();
  await addToFormat(s, "kind = 'run'", -1);
  return { s, first: runId };
}

test("a message that is put off holds up none for another target", async () => {
  const { s, first } = await withNewsPutOff();
  const second = await s.start({ taskId: "second", sourceId: "all" });
  expect([await s.run(first), await s.run(second)]).toMatchObject([{ status: "queued" }, { status: "running" }]);
  await s.advance("1m");
  expect(await s.run(first)).toMatchObject({ status: "running" });
});

test("a message that is put off is not lost when one behind it is due, as an older node leaves them", async () => {
  const { s, first } = await withNewsPutOff();
  const due = { message: { kind: "task", id: "first", event: { type: "update", assignee: "ada" } }, at: 0 };
  await s.sql(`update $schema.entities set version = version + 1, snapshot = jsonb_insert(snapshot::jsonb,
    '{pending,outbox,1}', '${JSON.stringify(due)}')::json where kind = 'workspace'`);
  await s.restart();
  await s.start({ taskId: "second", sourceId: "all" });
  await s.advance("1m");
  expect([await s.run(first), await s.task("first")]).toMatchObject([{ status: "running" }, { assignee: "ada" }]);
});

test("what an actor's step makes others send arrives in the same commit, where no older node can put it off", async () => {
  const s = await scenario();
  // A managed run asks its source for a workspace in a step of its actor, which does not hold its task.
  s.provider.faults.pause("prepare");
  const { runId } = await s.api.runs.start({ taskId: "t", sourceId: "app", command: ["true"] });
  const commits = "select xmin::text as xid from $schema.journal where event->>'type' in ('bind', 'hold')";
  await eventually(async () => expect(await s.sql(commits)).toHaveLength(2));
  const [first, second] = await s.sql(commits);
  expect(first).toEqual(second);
  await s.api.runs.cancel(runId);
});

test("a task that ends while its binding is put off does not keep the workspace", async () => {
  const s = await scenario();
  const { id } = await s.workspaceOf(await s.finish({ sourceId: "app" }, { verdict: "needs_review" }));
  const [{ binding }] = await s.sql<{ binding: object }>(
    "select snapshot#>'{context,binding}' as binding from $schema.entities where kind = 'task'",
  );
  await s.tamper("task", "t", "binding", null);
  await s.tamper("task", "t", "workspaces", []);
  const outbox = [{ message: { kind: "task", id: "t", event: { type: "bind", binding } }, at: 0 }];
  await s.sql(`update $schema.entities set snapshot = jsonb_set(snapshot::jsonb, '{pending,outbox}',
    '${JSON.stringify(outbox)}')::json where kind = 'source'`);
  await s.restart();
  await s.settled(s.api.tasks.update({ taskId: "t", status: "done" }));
  expect(await s.workspace(id)).toMatchObject({ openTasks: ["t"] });
  await s.sql(
    `insert into $schema.schedule (tenant, kind, id, format, due_ms) values ('default', 'source', 'app', 1, 0)`,
  );
  await s.restart();
  expect(await s.workspace(id)).toMatchObject({ openTasks: [] });
});

/** A second run of a task, whose hold on the task's workspace has been put off. */
async function withHoldPutOff() {
  const s = await scenario();
  const { id } = await s.workspaceOf(await s.finish({ sourceId: "app" }, { verdict: "needs_review" }));
  await addToFormat(s, "kind = 'workspace'", 1);
  await s.restart();
  const late = await s.start({ sourceId: "app" });
  await addToFormat(s, "kind = 'workspace'", -1);
  await s.restart();
  return { s, id, late };
}

test("a run that ends while its hold is put off does not keep the workspace", async () => {
  const { s, id, late } = await withHoldPutOff();
  await s.cancel(late);
  await s.advance("10m");
  expect((await s.events("workspace", id)).filter((event) => ["hold", "release"].includes(event))).toHaveLength(5);
  expect(await s.workspace(id)).toMatchObject({ heldBy: [], openTasks: ["t"] });
});

test("a task that ends while its run's hold is put off does not keep the workspace", async () => {
  const { s, id, late } = await withHoldPutOff();
  await s.cancel(late);
  await s.settled(s.api.tasks.update({ taskId: "t", status: "done" }));
  await s.advance("10m");
  expect(await s.workspace(id)).toMatchObject({ heldBy: [], openTasks: [] });
  await s.advance("1 day");
  expect(await s.workspace(id)).toMatchObject({ status: "removed" });
});

test("a monitor takes the news of its woken run as the first release words it", async () => {
  const s = await waiting({ hooks: { onWake: () => {} } });
  await s.advance("1h");
  await addToFormat(s, "kind = 'monitor'", 1);
  await s.restart();
  await s.finish({ agent: "ada", key: "task-wake:t:1:1" });
  await s.sql(`update $schema.entities set snapshot = jsonb_set(snapshot::jsonb, '{pending,outbox}', (
    select jsonb_agg(entry #- '{message,event,run}') from jsonb_array_elements(snapshot::jsonb#>'{pending,outbox}') entry
  ))::json where kind = 'task'`);
  await addToFormat(s, "kind = 'monitor'", -1);
  await s.restart();
  await s.advance("1m");
  expect(await s.events("monitor", "t")).toContain("run.admitted");
  expect([await s.monitor(), await s.stuck()]).toMatchObject([{ status: "cleared" }, []]);
});
