import { expect, test } from "vitest";
import { z } from "zod";
import { refusal } from "../runs/scenario.ts";
import { sql } from "../supervisor/support.ts";
import { makePreview } from "./preview.ts";
import { eventsOf, open, sharedKit, untyped } from "./support.ts";

const implementations = { delays: { idle: 3_600_000 } };
const chart = (waiting: string) => ({
  initial: waiting,
  context: ({ input }: { input: object }) => input,
  states: { [waiting]: { after: { idle: "over" } }, over: { type: "final" } },
});
const first = untyped(chart("up"), { context: z.object({ ref: z.string() }) }, implementations);
const renamed = { context: z.object({ commit: z.string() }) };
const upgrade = ({ state, context }: { state: string; context: { ref: string } }) => ({
  state: state === "up" ? "live" : state,
  context: { commit: context.ref },
});
const second = untyped(chart("live"), { ...renamed, upgrades: [upgrade] }, implementations);

const kit = await sharedKit({});
const versionOf = async (id: string) => sql(kit, `select version from @entities where id = '${id}' and kind <> 'task'`);
const client = (...kinds: (typeof first)[]) => kit.startNode({ kinds, supervise: false });
const [older, newer] = [await client(first), await client(second)];

test("an upgrade renames a state and a field, and the state's timer keeps its time", async () => {
  await older.create({ kind: first, id: "old", input: { ref: "v1" } });
  await kit.advance("50m");
  await kit.restart({ kinds: [second] });
  const target = { kind: second, id: "old" };
  expect(await newer.explain(target)).toMatchObject({ status: "live", state: "live", context: { commit: "v1" } });
  await kit.advance("11m");
  expect(await newer.explain(target)).toMatchObject({ status: "over", context: { commit: "v1" } });
});

test("an older node leaves what a newer one wrote alone", async () => {
  await kit.restart({ kinds: [first] });
  await newer.create({ kind: second, id: "new", input: { commit: "v2" } });
  await kit.advance("2h");
  expect(await refusal(older.explain({ kind: first, id: "new" }))).toMatch(/^unreadable: .*newer code wrote it/);
  expect(await versionOf("new")).toEqual([{ version: 1 }]);
  await kit.restart({ kinds: [second] });
  await newer.waitFor({ kind: second, id: "new", status: "over" });
});

test("a change without an upgrade says what is wrong, and a retry mends it once the code is right", async () => {
  const target = { kind: first, id: "forgotten" };
  await older.create({ ...target, input: { ref: "v1" } });
  const newField = await client(untyped(chart("up"), renamed, implementations));
  expect(await refusal(newField.explain(target))).toMatch(/^unreadable: .*context\.commit/);

  const careless = await kit.restart({ kinds: [untyped(chart("live"), {}, implementations)] });
  const why = /no state "up"; a renamed state needs an upgrade/;
  expect(await refusal(careless.explain(target))).toMatch(why);
  await kit.advance("2h");
  expect((await careless.status()).stuck).toMatchObject([
    { id: "forgotten", wait: { reason: expect.stringMatching(why), fix: "moorline retry thing forgotten" } },
  ]);
  await kit.restart({ kinds: [second] });
  await newer.retry(target);
  await newer.waitFor({ ...target, status: "over" });
});

test("a node that lacks a kind ends its task, and leaves its calls, timers and news to one that has it", async () => {
  const { kind, callsTo } = makePreview();
  const lacking = await kit.restart({ kinds: [] });
  const having = await client(kind);
  const target = await open(having, kind, "left");
  await older.create({ kind: first, id: "timer", input: { ref: "v1" } });
  await lacking.tasks.update({ taskId: "left", status: "done" });
  await kit.advance("2h");
  expect([await versionOf("left"), await versionOf("timer")]).toEqual([[{ version: 1 }], [{ version: 1 }]]);
  expect(await sql(kit, "select from @schedule where cause is not null or strikes > 0")).toEqual([]);
  expect(await refusal(lacking.explain(target))).toMatch(/there is no kind preview here/);
  expect((await lacking.status()).stuck.find(({ id }) => id === "left")?.wait?.reason).toMatch(/has the kind preview/);

  await kit.restart({ kinds: [kind, second] });
  await having.waitFor({ ...target, status: "removed" });
  await newer.waitFor({ kind: second, id: "timer", status: "over" });
  expect(await eventsOf(having, target)).toEqual(["create", "deploy.done", "task.ended", "remove.done"]);
  expect(callsTo("left")).toHaveLength(2);
});
