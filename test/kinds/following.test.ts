import { expect, test } from "vitest";
import { assign } from "xstate";
import { limits } from "../../src/limits.ts";
import { refusal } from "../runs/scenario.ts";
import { sql } from "../supervisor/support.ts";
import { makePreview } from "./preview.ts";
import { eventsOf, open, sharedKit, untyped } from "./support.ts";

const { kind, hold } = makePreview();
let isBroken = false;
const unlessBroken = () => {
  if (isBroken) throw new Error("a bug in a guard");
  return true;
};
const watcher = untyped(
  {
    context: ({ input }: { input: object }) => input,
    states: {
      a: {
        on: {
          "task.ended": { guard: unlessBroken, actions: assign({ heard: ({ event }) => event }) },
          move: { actions: assign({ taskId: "another" }) },
          leave: "b",
        },
      },
      b: { type: "final" },
    },
  },
  { name: "watcher", task: ({ taskId }: { taskId: string }) => taskId },
);
const kit = await sharedKit({ kinds: [kind, watcher] });
const { moorline } = kit;

test("a follower is told once, though its task is reopened and ends again", async () => {
  const target = await open(moorline, watcher, "once");
  for (const status of ["in_review", "cancelled", "todo", "done"] as const) {
    await moorline.tasks.update({ taskId: "once", status });
    await kit.quiet();
  }
  expect(await eventsOf(moorline, target)).toEqual(["create", "task.ended"]);
  expect((await moorline.explain(target)).context.heard).toEqual({ type: "task.ended", status: "cancelled" });
});

test("one whose task had already ended is told, and keeps the news until a state accepts it", async () => {
  const held = hold("late");
  await moorline.tasks.create({ taskId: "late", status: "done" });
  const target = { kind, id: "late" };
  await moorline.create({ ...target, input: { taskId: "late", ref: "v1" } });
  const inbox = "select from @entities where id = 'late' and snapshot->'pending'->'inbox' is not null";
  await expect.poll(() => sql(kit, inbox), { timeout: 40_000 }).toHaveLength(1);
  held.answer({ url: "there" });
  await moorline.waitFor({ ...target, status: "removed" });
  expect(await eventsOf(moorline, target)).toEqual(["create", "deploy.done", "task.ended", "remove.done"]);
});

test("a guard that throws holds up only its own news, which shows as stuck and can be retried", async () => {
  const [target, other] = [await open(moorline, watcher, "bug"), { kind, id: "bug" }];
  await moorline.create({ ...other, input: { taskId: "bug", ref: "v1" } });
  isBroken = true;
  expect(await moorline.tasks.update({ taskId: "bug", status: "done" })).toMatchObject({ status: "done" });
  await moorline.waitFor({ ...other, status: "removed" });
  await kit.quiet();
  const { stuck } = await moorline.status();
  expect(stuck).toMatchObject([
    { kind: "errand", wait: { reason: expect.stringMatching(/watcher bug: .*a bug in a guard/) } },
  ]);
  isBroken = false;
  await moorline.retry({ kind: "errand", id: stuck[0]!.id });
  await kit.quiet();
  expect(await eventsOf(moorline, target)).toEqual(["create", "task.ended"]);
});

test("its task must exist, and cannot change", async () => {
  const lost = moorline.create({ kind: watcher, id: "lost", input: { taskId: "nowhere" } });
  expect(await refusal(lost)).toBe("not_found: there is no task nowhere");
  expect(await refusal(moorline.create({ kind: watcher, id: "lost", input: {} }))).toMatch(/^invalid_input: .*task/);
  const target = await open(moorline, watcher, "fixed");
  expect(await refusal(moorline.send({ ...target, event: { type: "move" } }))).toMatch(/task .* cannot change/);
});

test("a task has only so many followers, and one that ends makes room", async () => {
  const target = await open(moorline, watcher, "full");
  const others = Array.from({ length: limits.followersPerTaskMax - 1 }, (_, id) => ({ kind: "watcher", id: `${id}` }));
  const followers = JSON.stringify([{ kind: "watcher", id: "full" }, ...others]);
  await sql(
    kit,
    `update @entities set snapshot = jsonb_set(snapshot::jsonb, '{context,followers}', '${followers}')::json
     where (kind, id) = ('task', 'full')`,
  );
  const oneMore = () => moorline.create({ kind: watcher, id: "one more", input: { taskId: "full" } });
  expect(await refusal(oneMore())).toMatch(/^limit_exceeded: task full already has/);
  await moorline.send({ ...target, event: { type: "leave" } });
  await kit.quiet();
  expect(await oneMore()).toMatchObject({ status: "a" });
});
