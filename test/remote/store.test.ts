import { expect, test } from "vitest";
import type { Store } from "../../src/index.ts";
import { refusal, scenario } from "../runs/scenario.ts";
import { query } from "../support/query.ts";
import { eventually, shell, site } from "./site.ts";

/** Object storage that can be down, and then loses the answers to what it has done. */
function bucket() {
  const objects = new Map<string, Uint8Array>();
  const state = { isDown: false, failures: 0 };
  const answer = async <A>(value: A) => {
    if (!state.isDown) return value;
    state.failures++;
    throw new Error("503");
  };
  const store: Store = {
    put: (key, bytes) => answer(objects.set(key, Uint8Array.from(bytes))),
    get: (key) => answer(objects.get(key)!),
    delete: (key) => answer(objects.delete(key)),
  };
  return { objects, state, store };
}

test("the log of a run on the local driver outlasts its node's disk", async () => {
  const s = await site();
  const { id } = await s.finish({ command: shell("seq 200000"), leases: undefined });
  const [log, { events }] = [await s.log(id), await s.api.runs.transcript({ runId: id })];
  expect(log).toMatch(/\n200000\n$/);
  await s.replaceNode();
  expect([await s.log(id), (await s.api.runs.transcript({ runId: id })).events]).toEqual([log, events]);
});

test("a host's store has the bytes of logs and exports, through an outage", async () => {
  const { objects, state, store } = bucket();
  const s = await site({}, { store });
  state.isDown = true;
  const id = await s.start({ sourceId: "app", command: shell("echo mine | tee notes.txt"), disposition: "destroy" });
  await eventually(() => state.failures > 1);
  // The next node finds the command finished, and still waits to store its log.
  await s.replaceNode();
  const { failures } = state;
  await eventually(() => state.failures > failures + 1);
  state.isDown = false;
  expect(await s.ended(id)).toMatchObject({ status: "succeeded" });
  await s.replaceNode();
  expect([await s.log(id), (await s.api.tasks.diff("t")).patch]).toEqual(["mine\n", expect.stringContaining("+mine")]);
  const keys = async (table: string) =>
    (await query<{ key: string }>(s.databaseUrl, `select key from moorline.${table}`)).map(({ key }) => key);
  // A put that failed is noted as loose, though it left no object.
  const loose = await keys("loose_objects");
  const lasting = [...objects.keys()].filter((key) => !loose.includes(key));
  expect(lasting.toSorted()).toEqual((await keys("chunks")).toSorted());

  await s.replaceNode({ store: undefined });
  expect(await refusal(s.log(id))).toMatch(/^unavailable: .* the option store$/);
});

test("a run's streams are pruned with it, from Postgres and from the host's store", async () => {
  const { objects, state, store } = bucket();
  const s = await scenario({ store, keepHistory: "1 day" });
  const runId = await s.start();
  const append = () => s.api.runs.append({ runId, events: [{ type: "note", text: "hello" }] });
  await append();
  state.isDown = true;
  expect(await refusal(append())).toMatch(/^unavailable/);
  state.isDown = false;
  await s.complete(runId);
  expect(objects.size).toBeGreaterThan(0);
  await s.advance("2 days", 2);
  await eventually(() => objects.size === 0);
  expect(await s.sql("select from $schema.chunks")).toEqual([]);
});
