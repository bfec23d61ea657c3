import { expect, test } from "vitest";
import { assign, enqueueActions, raise } from "xstate";
import type { OwnKind } from "../../src/kinds/public.ts";
import { refusal } from "../runs/scenario.ts";
import { sql } from "../supervisor/support.ts";
import { eventsOf, sharedKit, untyped } from "./support.ts";

const called: string[] = [];
const effects = { send: (_: unknown, { id }: { id: string }) => void called.push(id) };
const delays = { soon: 60_000, never: Number.MAX_SAFE_INTEGER };

const review = untyped(
  {
    states: {
      a: { always: [{ guard: () => false, target: "merged" }, { target: "checking" }] },
      checking: {
        type: "parallel",
        states: {
          build: {
            initial: "running",
            states: { running: { entry: "send", on: { "send.done": "green" } }, green: { type: "final" } },
          },
          people: {
            initial: "not yet asked",
            states: {
              "not yet asked": { meta: { wait: "nobody has approved" }, on: { approve: "approved" } },
              approved: { type: "final" },
            },
          },
        },
        onDone: "ready",
      },
      ready: { entry: raise({ type: "merge" }), on: { merge: "merged" } },
      merged: { type: "final", meta: { status: "closed" } },
    },
  },
  { name: "review", effects },
);

const idler = untyped(
  {
    states: {
      a: {
        entry: {
          type: "send",
          params: ({ event }: { event: { type: string } }) => event.type === "dated" && new Date(),
        },
        after: { soon: { guard: () => false, target: "b" }, never: "b" },
        on: {
          "send.done": {},
          stay: "a",
          spin: { actions: raise({ type: "spin" }) },
          dated: { target: "a", reenter: true },
          note: { actions: assign(({ event }) => event) },
          later: { actions: enqueueActions(({ enqueue }) => enqueue.raise({ type: "stay" }, { delay: 5 })) },
        },
      },
      b: {},
    },
  },
  { name: "idler", effects },
  { delays },
);

const brief = untyped(
  { entry: "send", on: { "send.done": {} }, states: { a: { type: "final" } } },
  { name: "brief", effects },
);
const flat = untyped({ initial: undefined, meta: { status: "counting" }, on: { "count.*": {} } }, { name: "flat" });
const kit = await sharedKit({ kinds: [review, idler, brief, flat] });

async function made(kind: OwnKind, id: string) {
  await kit.moorline.create({ kind, id });
  await kit.quiet();
  const target = { kind, id };
  const send = (event: object) => kit.moorline.send({ ...target, event: event as never });
  return { target, send, explain: () => kit.moorline.explain(target) };
}

test("nested and parallel states, always, raise and onDone work as in XState", async () => {
  const { send, explain } = await made(review, "r");
  expect(await explain()).toMatchObject({
    status: "checking",
    state: "checking.build.green checking.people.not yet asked",
    wait: { reason: "nobody has approved" },
  });
  expect(await send({ type: "approve" })).toMatchObject({ status: "closed" });
  expect(await refusal(send({ type: "approve" }))).toMatch(/^not_accepted/);
});

test("an empty transition takes a result, a timer whose guard fails is spent, and a state may target itself", async () => {
  const { target, send, explain } = await made(idler, "i");
  await kit.advance("2m");
  expect(await send({ type: "stay" })).toMatchObject({ unchanged: true });
  expect(await explain()).toMatchObject({ status: "a", wait: null });
  expect(await eventsOf(kit.moorline, target)).toEqual(["create", "send.done", "after soon"]);
  expect(called.filter((id) => id === "i")).toHaveLength(1);
});

test("a delay that no date could end is never", async () => {
  const { target } = await made(idler, "far");
  await kit.advance("2m");
  expect(await sql(kit, `select due_ms from @schedule where id = '${target.id}'`)).toEqual([]);
});

test("an event reaches its machine as it was sent", async () => {
  const { send, explain } = await made(idler, "n");
  await send({ type: "note", now: true });
  expect((await explain()).context).toEqual({ type: "note", now: true });
});

test("what shows only as a step is taken is refused then", async () => {
  const { send } = await made(idler, "l");
  expect(await refusal(send({ type: "later" }))).toMatch(/raises an event with a delay/);
  expect(await refusal(send({ type: "spin" }))).toMatch(/idler l: .*Infinite loop/);
  expect(await refusal(send({ type: "dated" }))).toMatch(/send's params: .*Date/);
});

test("a machine that has ended owes no call, and one with no states has the status that it declares", async () => {
  expect(await (await made(brief, "b")).explain()).toMatchObject({ status: "a", wait: null });
  expect(called).not.toContain("b");
  expect(await (await made(flat, "f")).explain()).toMatchObject({ status: "counting" });
});
