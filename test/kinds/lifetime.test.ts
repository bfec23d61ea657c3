import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { expect, test } from "vitest";
import { assign, setup } from "xstate";
import { Moorline } from "../../src/effect.ts";
import { defineKind, type EngineEvent, effectActions } from "../../src/kinds/public.ts";
import { refusal } from "../runs/scenario.ts";
import { begin } from "../supervisor/support.ts";
import { makePreview } from "./preview.ts";
import { eventsOf, open, sharedKit } from "./support.ts";

const { kind, callsTo, hold } = makePreview();
const kit = await sharedKit({ kinds: [kind], keepHistory: "10 days" });

test("an entity is made, explained, listed and journalled", async () => {
  const { moorline } = kit;
  const held = hold("seen");
  const target = await open(moorline, kind, "seen");
  await open(moorline, kind, "other");
  await held.reached;
  expect(await moorline.explain(target)).toMatchObject({
    status: "deploying",
    wait: { reason: "its effect deploy is under way", stuck: false },
    actions: ["discard"],
  });
  held.answer({ url: "there" });
  expect(await moorline.waitFor({ ...target, status: "live" })).toMatchObject({
    kind: "preview",
    taskId: "seen",
    context: { ref: "v1", url: "there" },
    wait: null,
  });
  await kit.quiet();
  const listed = async (filter: object) => (await moorline.list({ kind, ...filter })).items.map(({ id }) => id);
  expect(await listed({ status: "live" })).toEqual(["other", "seen"]);
  expect(await listed({ taskId: "seen" })).toEqual(["seen"]);
  expect(await listed({ status: "removed" })).toEqual([]);
  expect((await moorline.status()).counts).toMatchObject({ preview: { live: 2 } });
  expect(await moorline.create({ ...target, input: { taskId: "seen", ref: "v9" } })).toMatchObject({ unchanged: true });
  expect(await eventsOf(moorline, target)).toEqual(["create", "deploy.done"]);
});

test("a command is part of the host's transaction", async () => {
  const { moorline } = kit;
  await moorline.tasks.create({ taskId: "tx" });
  const { client, transaction } = await begin();
  const target = { kind, id: "tx" };
  const create = () => moorline.create({ ...target, input: { taskId: "tx", ref: "v1" } }, { transaction });
  expect(await create()).toMatchObject({ status: "deploying" });
  await client.query("rollback");
  await kit.quiet();
  expect(await refusal(moorline.explain(target))).toMatch(/^not_found/);

  await client.query("begin");
  await create();
  await moorline.send({ ...target, event: { type: "push", ref: "v2" } }, { transaction });
  await kit.quiet();
  expect(callsTo("tx")).toEqual([]);
  await client.query("commit");
  await moorline.waitFor({ ...target, status: "live" });
  expect(callsTo("tx")).toMatchObject([{ ref: "v2" }]);
});

test("what cannot be taken is refused by name, and changes nothing", async () => {
  const { moorline } = kit;
  const target = await open(moorline, kind, "refusing");
  const { seen } = await moorline.waitFor({ ...target, status: "live" });
  const send = (event: object, more = {}) => refusal(moorline.send({ ...target, event: event as never, ...more }));
  expect(await send({ type: "discard" })).toMatch(/^not_accepted: .*is live.*"discard"/);
  expect(await send({ type: "push", ref: "" })).toMatch(/^invalid_input: .*context\.ref/);
  expect(await send({ type: "push", ref: new Date() })).toMatch(/^invalid_input: event\.ref: .*Date/);
  expect(await send({ type: "push", ref: "v2" }, { seen: "stale" })).toMatch(/^conflict/);
  for (const type of ["deploy.done", "task.ended", "xstate.after.idle.(machine).live"])
    expect(await send({ type })).toMatch(/sent only by Moorline/);
  const create = (input: unknown) => refusal(moorline.create({ kind, id: "never", input: input as never }));
  expect(await create({ taskId: "refusing", ref: 1 })).toMatch(/^invalid_input: .*context\.ref/);
  expect(await create({ taskId: "refusing", ref: "v1", extra: 1 })).toMatch(/context\.extra: is not in its schema/);
  expect(await refusal(moorline.waitFor({ ...target, status: "lvie" }))).toMatch(/never lvie/);
  expect(await moorline.explain(target)).toMatchObject({ seen });
});

test("a call whose state was left is aborted, and its result is not taken", async () => {
  const held = hold("fenced");
  const target = await open(kit.moorline, kind, "fenced");
  const first = await held.reached;
  await kit.moorline.send({ ...target, event: { type: "push", ref: "v2" } });
  await kit.moorline.waitFor({ ...target, status: "live" });
  held.answer({ url: "stale" });
  await kit.quiet();
  expect(first.signal.aborted).toBe(true);
  expect(callsTo("fenced")[1]).toMatchObject({ ref: "v2", isRepeat: false });
  expect(callsTo("fenced")[1]?.operationId).not.toBe(first.operationId);
  expect(await kit.moorline.explain(target)).toMatchObject({ context: { url: "https://v2.example" } });
});

test("a restart repeats a call under its operation id and keeps a timer, and history is pruned when it is old", async () => {
  const timed = await open(kit.moorline, kind, "timed");
  await kit.quiet();
  await kit.advance("50m");
  const held = hold("cut");
  const cut = await open(kit.moorline, kind, "cut");
  const { operationId, signal } = await held.reached;
  const moorline = await kit.restart();
  await moorline.waitFor({ ...cut, status: "live" });
  expect(signal.aborted).toBe(true);
  expect(callsTo("cut")[1]).toMatchObject({ operationId, isRepeat: true });
  expect(await moorline.explain(timed)).toMatchObject({ status: "live" });

  await kit.advance("11m");
  expect(await eventsOf(moorline, timed)).toEqual(["create", "deploy.done", "after idle", "remove.done"]);
  expect(await refusal(moorline.waitFor({ ...timed, status: "live" }))).toMatch(/^conflict: .*ended as removed/);
  await kit.advance("9 days");
  expect(await moorline.explain(timed)).toMatchObject({ status: "removed" });
  await kit.advance("2 days");
  expect(await refusal(moorline.explain(timed))).toMatch(/^not_found/);
  expect(await moorline.explain(cut)).toMatchObject({ status: "removed" });
});

test("a kind with an Effect Schema and Effects runs through the Effect API", async () => {
  const effects = {
    double: (n: number) => Effect.succeed(n * 2),
    add: async (n: number) => Effect.succeed(n + 1),
  };
  const Context = Schema.Struct({ n: Schema.Int, at: Schema.DateFromString });
  const machine = setup({
    types: {} as { context: typeof Context.Type; input: number; events: EngineEvent<typeof effects> },
    actions: effectActions(effects),
  }).createMachine({
    context: ({ input }) => ({ n: input, at: new Date(0) }),
    initial: "doubling",
    states: {
      doubling: {
        entry: { type: "double", params: ({ context }) => context.n },
        on: { "double.done": { target: "adding", actions: assign({ n: ({ event }) => event.output }) } },
      },
      adding: {
        entry: { type: "add", params: ({ context }) => context.n },
        on: { "add.done": { target: "summed", actions: assign({ n: ({ event }) => event.output }) } },
      },
      summed: { type: "final" },
    },
  });
  const sum = defineKind({ name: "sum", machine, context: Schema.toStandardSchemaV1(Context), effects });
  const program = Effect.gen(function* () {
    const moorline = yield* Moorline;
    yield* moorline.create({ kind: sum, id: "s", input: 20 });
    return yield* moorline.waitFor({ kind: sum, id: "s", status: "summed" });
  });
  const { context } = await Effect.runPromise(
    Effect.provide(program, Moorline.layer({ ...kit.options, kinds: [sum] })),
  );
  expect(context).toEqual({ n: 41, at: new Date(0) });
});
