// Compiled by types.test.ts and never run. Each mistake must be a type error, and nothing else may be.
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { expectTypeOf } from "vitest";
import { assign, createMachine, setup } from "xstate";
import { z } from "zod";
import type { Moorline as Service } from "../../src/effect.ts";
import type { Moorline } from "../../src/index.ts";
import { defineKind, type EngineEvent, effectActions } from "../../src/kinds/public.ts";
import { makePreview } from "./preview.ts";

const { kind } = makePreview();
const target = { kind, id: "p" };

export async function promises(moorline: Moorline) {
  await moorline.create({ ...target, input: { taskId: "t", ref: "v1" } });
  // @ts-expect-error: the input is missing
  await moorline.create(target);
  // @ts-expect-error: a field of the input has the wrong type
  await moorline.create({ ...target, input: { taskId: "t", ref: 1 } });
  await moorline.send({ ...target, event: { type: "push", ref: "v2" } });
  // @ts-expect-error: there is no such event
  await moorline.send({ ...target, event: { type: "shove", ref: "v2" } });
  // @ts-expect-error: the event lacks a field
  await moorline.send({ ...target, event: { type: "push" } });
  // @ts-expect-error: only Moorline sends a result
  await moorline.send({ ...target, event: { type: "deploy.done", output: { url: "" } } });
  // @ts-expect-error: or a task's end
  await moorline.send({ ...target, event: { type: "task.ended", status: "done" } });
  expectTypeOf((await moorline.explain(target)).context.url).toEqualTypeOf<string | null>();
  expectTypeOf((await moorline.waitFor({ ...target, status: "live" })).context.ref).toEqualTypeOf<string>();
  expectTypeOf((await moorline.explain({ kind: "errand", id: "e" })).failures).toEqualTypeOf<number>();
  await Promise.all([moorline.list({ kind }), moorline.journal(target), moorline.retry(target)]);
}

export const effectful = (moorline: Service["Service"]) =>
  Effect.gen(function* () {
    // @ts-expect-error: a field of the input is missing
    yield* moorline.create({ ...target, input: { ref: "v1" } });
    // @ts-expect-error: a field of the event has the wrong type
    yield* moorline.send({ ...target, event: { type: "push", ref: 2 } });
    expectTypeOf((yield* moorline.explain(target)).context.url).toEqualTypeOf<string | null>();
  });

const effects = {
  count: (params: { of: string }) => Effect.succeed(params.of.length),
  fetch: async () => ({ at: new Date(), tags: ["a"] }),
  nothing: () => {},
};
type Event = EngineEvent<typeof effects>;
type OutputOf<Type> = Extract<Event, { type: Type; output: unknown }>["output"];
expectTypeOf<OutputOf<"count.done">>().toEqualTypeOf<number>();
expectTypeOf<OutputOf<"fetch.done">>().toEqualTypeOf<{ at: string; tags: string[] }>();

const chart = setup({ types: {} as { context: { n: number }; events: Event }, actions: effectActions(effects) });
// @ts-expect-error: a parameter has the wrong type
chart.createStateConfig({ entry: { type: "count", params: { of: 1 } } });
// @ts-expect-error: the parameters are missing
chart.createStateConfig({ entry: "count" });
// @ts-expect-error: there is no such effect
chart.createStateConfig({ entry: "cuont" });
// @ts-expect-error: there is no such result
chart.createStateConfig({ on: { "count.failed": {} } });
// @ts-expect-error: the output has another type
chart.createStateConfig({ on: { "fetch.done": { actions: assign({ n: ({ event }) => event.output.at }) } } });

const machine = chart.createMachine({
  context: { n: 0 },
  initial: "a",
  states: { a: { entry: "nothing", on: { "nothing.done": "b" } }, b: {} },
});
const counter = { name: "counter", machine, effects, context: z.object({ n: z.number() }) };
defineKind({ ...counter, context: Schema.toStandardSchemaV1(Schema.Struct({ n: Schema.Number })) });
// @ts-expect-error: an Effect Schema must be made a Standard Schema
defineKind({ ...counter, context: Schema.Struct({ n: Schema.Number }) });
// @ts-expect-error: the schema is of another context
defineKind({ ...counter, context: z.object({ n: z.string() }) });
// @ts-expect-error: a task's id is text
defineKind({ ...counter, task: ({ n }) => n });
// @ts-expect-error: these effects are not those that the machine was typed with
defineKind({ ...counter, effects: { ...effects, count: (params: { of: string }) => params.of } });
// @ts-expect-error: nor are these
defineKind({ ...counter, effects: { ...effects, count: (params: { of: number }) => params.of } });

class Cloud extends Context.Service<Cloud, { readonly size: number }>()("Cloud") {}
// @ts-expect-error: nothing would provide the service
defineKind({ ...counter, effects: { ...effects, count: () => Effect.map(Effect.service(Cloud), ({ size }) => size) } });

const plain = defineKind({
  name: "plain",
  machine: createMachine({ initial: "a", states: { a: { on: { go: "b" } }, b: {} } }),
  context: z.object({}),
});

export async function withoutSetup(moorline: Moorline) {
  await moorline.create({ kind: plain, id: "p" });
  await moorline.send({ kind: plain, id: "p", event: { type: "go" } });
}
