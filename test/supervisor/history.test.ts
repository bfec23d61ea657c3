import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import type { Change } from "../../src/index.ts";
import { logPath } from "../../src/kinds/run/log-files.ts";
import { transcriptPath } from "../../src/runner/transcript/file.ts";
import { waiting } from "../monitors/agent.ts";
import { refusal, scenario } from "../runs/scenario.ts";
import { begin, eventually, startRunning } from "./support.ts";

test("the journal of a living entity is pruned, and the entity goes on", async () => {
  const s = await scenario({ keepHistory: "10 days" });
  const run = await s.start();
  await s.advance("6 days");
  await s.api.tasks.update({ taskId: "t", status: "in_review" });
  await s.advance("6 days");
  expect([await s.events("task", "t"), await s.events("run", run)]).toEqual([["update"], []]);
  expect(await s.complete(run)).toMatchObject({ status: "succeeded" });
});

test("a log and a transcript last as long as their run, and other files are left alone", async () => {
  const s = await scenario({ keepHistory: "10 days" });
  const runs = [await s.finish({ taskId: "ended" }), await s.start({ taskId: "silent" })];
  const logs = runs.map((run) => logPath(s.kit.options.dataDir, "default", run));
  const files = [...logs, ...logs.map(transcriptPath), `${dirname(logs[0]!)}/notes.log`];
  mkdirSync(dirname(logs[0]!), { recursive: true });
  for (const file of files) writeFileSync(file, "output");
  await s.advance("9 days");
  expect(files.map(existsSync)).toEqual([true, true, true, true, true]);
  await s.advance("2 days");
  expect(files.map(existsSync)).toEqual([false, true, false, true, true]);
});

test("the last run of an open task, with its input, is kept only while a wake can come", async () => {
  const s = await waiting({ keepHistory: "10 days" }, {}, { input: { plan: "a secret plan" } });
  await s.api.monitors.set({ taskId: "t", key: "far", in: "100 days", notes: "later" });
  await s.advance("11 days", 2);
  expect(await s.api.runs.input(s.first)).toEqual({ plan: "a secret plan" });

  await s.api.monitors.clear({ taskId: "t" });
  await s.advance("11 days");
  expect(await refusal(s.run(s.first))).toMatch(/^not_found: /);
  expect(await s.dump()).not.toContain("a secret plan");

  // A wake that has nothing to be modelled on is not lost in silence.
  await s.api.monitors.set({ taskId: "t", key: "late", in: "1h", notes: "later" });
  await s.advance("1h");
  expect(await s.task()).toMatchObject({ status: "blocked", blockedBecause: expect.stringContaining("no run could") });
});

test("pruning that is held up holds up no claim", async () => {
  const s = await scenario({ keepHistory: "10 days" });
  await s.finish({ input: "old" });
  const { client } = await begin();
  await client.query(`select from ${s.kit.options.schema}.payloads for update`);
  const advanced = s.advance("11 days");
  const blocked = `select from pg_stat_activity where wait_event_type = 'Lock' and query like '%$schema%judged%'`;
  await eventually(async () => expect(await s.sql(blocked)).toHaveLength(1));
  await startRunning(s.api, "next");
  await client.query("rollback");
  await advanced;
  expect(await s.dump()).not.toContain('\\"old');
});

test("a dead follower's record expires, and a live one goes on hearing of changes", async () => {
  const s = await scenario();
  const followers = () => s.sql("select name from $schema.settings where name like 'follower/%'");
  await s.sql(`insert into $schema.settings values ('follower/{"host":"gone"}', to_jsonb($schema.now_ms() + 60000))`);
  await s.sql(`insert into $schema.settings values ('follower/{"host":"released"}', 'true')`);
  const heard: Change[] = [];
  void (async () => {
    for await (const change of s.api.follow()) heard.push(change);
  })();
  await eventually(() => expect(heard).not.toEqual([]));
  await s.advance("1 day", 2);

  await eventually(async () => expect(await followers()).toEqual([{ name: expect.stringContaining("instance") }]));
  await s.api.tasks.create({ taskId: "later" });
  await eventually(() => expect(heard).toContainEqual({ type: "change", kind: "task", id: "later", status: "todo" }));
});
