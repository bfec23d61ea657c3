import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import type { Options } from "../../src/index.ts";
import { kinds, lifecycles } from "../../src/kinds/index.ts";
import { type Entity, keyOf } from "../../src/machines/core/entity.ts";
import { fromSnapshot } from "../../src/machines/core/snapshot.ts";
import { outcomeOf } from "../../src/machines/run/outcomes.ts";
import { runners } from "../../src/runner/client/index.ts";
import { seats } from "../../src/runner/state/seats.ts";
import { migrations } from "../../src/sql/migrations/index.ts";
import { fakeDriver, fakeProvider } from "../../src/testing/index.ts";
import { isAtRest, keyIn } from "../../src/testing/paths/graph.ts";
import { gatesOf, hooksOf, movesOf, play } from "../../src/testing/paths/moves.ts";
import { scenes } from "../../src/testing/paths/scenes/index.ts";
import type { Scene } from "../../src/testing/paths/scenes/scene.ts";
import { fire, type World } from "../../src/testing/paths/world.ts";
import { freshDatabase } from "../support/database.ts";
import { startKit } from "../support/kit.ts";
import { query } from "../support/query.ts";
import { released, type StoredWorld, schema, script } from "./fixtures/files.ts";
import { noticeKind } from "./fixtures/own-kind.ts";

function canRest(scene: Scene, from: World): boolean {
  const found = new Map([[keyIn(scene, from), from]]);
  for (const world of found.values()) {
    if (isAtRest(scene, world)) return true;
    for (const move of movesOf(scene, world, false)) {
      const next = play(scene, world, move).world;
      if (!found.has(keyIn(scene, next))) found.set(keyIn(scene, next), next);
    }
  }
  return false;
}

describe.each(readdirSync(released))("what release %s stored", (release) => {
  const read = (name: string) => readFileSync(join(released, release, name), "utf8");

  test.each(kinds.filter((kind) => existsSync(join(released, release, `snapshots/${kind}.jsonl`))))(
    "every snapshot of a %s opens, its timers fire, and it can be driven to rest",
    (kind) => {
      for (const line of read(`snapshots/${kind}.jsonl`).trim().split("\n")) {
        const { state, scene: name, now, rows }: StoredWorld = JSON.parse(line);
        const opened = rows.map((row) => fromSnapshot(lifecycles[row.kind], row));
        expect(
          opened.filter((entity) => "unreadable" in entity),
          state,
        ).toEqual([]);

        const scene = scenes[kind].find((candidate) => candidate.name === name)!;
        const entities = new Map(opened.map((entity) => [keyOf(entity), entity as Entity]));
        const world = { machines: lifecycles, now, hooks: hooksOf(scene), gates: gatesOf(scene), entities };
        const entity = entities.get(keyOf(scene))!;
        for (const [type, at] of Object.entries(entity.pending.timers)) {
          expect(() => fire(world, { entity, type, at }), `${state} after ${type}`).not.toThrow();
        }
        expect(canRest(scene, world), state).toBe(true);
      }
    },
  );

  test("the text of its migrations has not changed", () => {
    const [, first, ...later] = read("schema.sql").split(/^-- Migration \d+\n/m);
    for (const [index, text] of [first, ...later].entries())
      expect(script(migrations[index]!.statements(schema)), `migration ${index + 1}`).toBe(text);
  });

  test("its database opens, answers as it did, and all that was unfinished comes to rest", async () => {
    const databaseUrl = await freshDatabase();
    await query(databaseUrl, read("schema.sql") + read("data.sql"));
    const [driver, provider] = [fakeDriver(), fakeProvider()];
    const { resources, checkouts } = JSON.parse(read("far-side.json"));
    for (const [ref, resource] of resources) driver.resources.set(ref, resource);
    for (const [id, checkout] of checkouts) provider.checkouts.set(id, checkout);
    // The successor's resource must not take the ref of one that is already there.
    const acquire: typeof driver.acquire = async ({ lease, labels }) => {
      driver.resources.set(lease, { state: "running", listed: true, labels, createdAt: 0 });
      return { ref: lease };
    };
    const kit = await startKit({
      databaseUrl,
      schema: "moorline",
      keepHistory: "forever",
      drivers: [{ ...driver, acquire }],
      providers: [provider],
    });
    const { moorline } = kit;

    const working = await moorline.runs.start({ taskId: "working", key: "first" });
    expect(working).toMatchObject({ replayed: true, status: "running" });
    expect(await moorline.runs.input(working.runId)).toEqual({ prompt: "it's working" });
    const finished = await moorline.runs.start({ taskId: "finished", key: "first" });
    expect(await moorline.runs.output(finished.runId)).toEqual({ answer: 42 });
    expect((await moorline.journal({ kind: "run", id: finished.runId })).items.at(-1)).toMatchObject({ event: "open" });

    await kit.advance("1h");
    const woken = (await moorline.explain({ kind: "task", id: "sleeping" })).ownerRunId!;
    expect(await moorline.explain({ kind: "run", id: woken })).toMatchObject({ wake: { notes: "check CI" } });
    for (const runId of [working.runId, woken]) await moorline.runs.complete({ runId, verdict: "done" });
    await kit.quiet();
    await kit.advance("2 days");
    expect(await moorline.status()).toMatchObject({
      counts: { task: { done: 3 }, workspace: { removed: 3 } },
      stuck: [],
    });
    expect([...driver.resources.keys(), ...provider.checkouts.keys()]).toEqual([]);
  });

  test("its runner's record opens, and tells how the handover and the run ended", async () => {
    const directory = mkdtempSync(join(tmpdir(), "moorline-released-"));
    onTestFinished(() => rmSync(directory, { recursive: true }));
    cpSync(join(released, release, "runner"), directory, { recursive: true });
    const runner = { id: "released", directory, ...seats(directory)[0]! };

    const { record } = await runners.readHandover(runner);
    expect(record).toMatchObject({ identity: { turn: 2 }, handover: { phase: "confirmed" } });
    const { from, to, session } = record!.handover!.receipt;
    for (const { run } of [from, to]) {
      const { exit, checkpoint } = await runners.examine(runner, run);
      expect(checkpoint).toMatchObject({ run, session, resumable: true });
      expect(outcomeOf(exit!).status).toBe("succeeded");
    }
    expect(await runners.watch(runner, to.run, session, new AbortController().signal)).toMatchObject({
      type: "exited",
      exit: { warm: true },
    });
  });
});

async function openSecond(options: Partial<Options> = {}) {
  const databaseUrl = await freshDatabase();
  const files = ["schema.sql", "data.sql"].map((name) => readFileSync(join(released, "2", name), "utf8"));
  await query(databaseUrl, files.join(""));
  return startKit({ databaseUrl, schema: "moorline", keepHistory: "forever", ...options });
}

test("a host's own entities that release 2 stored make their call, wake, and follow their task", async () => {
  const posted: string[] = [];
  const notice = noticeKind(async (operationId) => void posted.push(operationId));
  const kit = await openSecond({ kinds: [notice] });
  const [{ moorline }, own] = [kit, { tenant: "noticed" }];
  const statuses = () =>
    Promise.all(["asleep", "owed"].map(async (id) => (await moorline.explain({ kind: notice, id }, own)).status));

  await kit.quiet();
  expect(posted).toHaveLength(1);
  await kit.advance("1h");
  expect(await statuses()).toEqual(["old", "old"]);
  await moorline.tasks.update({ taskId: "t", status: "done" }, own);
  await kit.quiet();
  expect(await statuses()).toEqual(["withdrawn", "withdrawn"]);
});

test("the limit, line, signal, transcript and usage that release 2 stored all carry on", async () => {
  const kit = await openSecond();
  const [{ moorline }, own] = [kit, { tenant: "limited" }];
  const { runId } = await moorline.runs.start({ taskId: "admitted", key: "first" }, own);
  expect(await moorline.limits.list({}, own)).toMatchObject([{ running: 1, weight: 2, inUse: { running: 1 } }]);
  expect((await moorline.runs.transcript({ runId }, own)).events).toMatchObject([{ type: "note", text: "Cloned" }]);
  expect(await moorline.signals.send({ taskId: "admitted", key: "ci", text: "CI has passed" }, own)).toMatchObject({
    replayed: true,
  });
  expect((await moorline.usage({}, own)).total).toMatchObject({ totalTokens: 42 });
});
