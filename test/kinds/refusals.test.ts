import * as Schema from "effect/Schema";
import { expect, inject, test } from "vitest";
import { assign, emit, enqueueActions, fromPromise, log, raise, sendTo, spawnChild } from "xstate";
import { createMoorline } from "../../src/index.ts";
import { refusal } from "../runs/scenario.ts";
import { untyped } from "./support.ts";

const child = fromPromise(async () => {});
const effects = { go: () => {}, also: () => {} };
const going = { entry: "go", on: { "go.done": "b" } };
const region = (effect: string) => ({ initial: "x", states: { x: { entry: effect, on: { [`${effect}.done`]: {} } } } });
const spawning = ({ spawn }: { spawn: (logic: typeof child) => unknown }) => ({ ref: spawn(child) });
const withState = (a: object) => ({ states: { a, b: {} } });

test.each<[string, object]>([
  ["a uses invoke", { invoke: { src: child } }],
  ["a uses spawn", { entry: spawnChild(child) }],
  ["a uses spawn", { entry: assign(spawning) }],
  ["a uses spawn", { entry: enqueueActions(({ enqueue }) => enqueue.spawnChild(child)) }],
  ["a.h is a history state", { initial: "x", states: { x: {}, h: { type: "history" } } }],
  ["a has the unnamed delay 1000", { after: { 1000: "b" } }],
  ["a has the delay typo", { after: { typo: "b" } }],
  ["a raises an event with a delay", { entry: raise({ type: "x" }, { delay: 5 }) }],
  ["a has the effect go on a transition", { on: { x: { actions: "go" } } }],
  ["a has the effect go on a transition", { always: { target: "b", actions: "go" } }],
  ["a has the effect go on its exit", { exit: "go" }],
  ["a enqueues the effect go", { ...going, exit: enqueueActions(({ enqueue }) => enqueue("go" as never)) }],
  ["a has an inline function", { entry: () => {} }],
  ["a uses sendTo", { entry: sendTo("other", { type: "x" }) }],
  ["a uses emit", { entry: emit({ type: "x" }) }],
  ["a uses log", { entry: log("x") }],
  ["a has the effects go and also at once", { ...going, entry: ["go", "also"] }],
  [
    "a.one.x and the state a.two.x have effects in parallel",
    { type: "parallel", states: { one: region("go"), two: region("also") } },
  ],
  ["a is final", { type: "final", entry: "go" }],
  ["a asks for go, and has no transition for go.done", { entry: "go" }],
  ["a does not leave on go.error", { ...going, on: { ...going.on, "go.error": {} } }],
  ["a is always left at once", { ...going, always: "b" }],
  ["a waits for go.done, and does not ask for go", { on: going.on }],
  ["a waits for go.failed", { ...going, on: { ...going.on, "go.failed": "b" } }],
  ["a waits for go.*", { ...going, on: { ...going.on, "go.*": "b" } }],
  ["a waits for task.done", { on: { "task.done": "b" } }],
  ["a has the guard typo", { on: { x: { guard: "typo", target: "b" } } }],
  ["a must have text as its meta.status", { meta: { status: 404 } }],
])("a chart is refused when the state %s", (said, state) => {
  expect(() => untyped(withState(state), { effects })).toThrow(`the kind thing: the state ${said}`);
});

test.each<[string, object, object?]>([
  ["its context uses spawn", { ...withState({}), context: spawning }],
  ["give a meta.status", { type: "parallel", initial: undefined, ...withState({}) }],
  ["go, which is not among its effects", withState(going)],
  ["has no task function", withState({ on: { "task.ended": "b" } })],
  ["no state has a transition for task.ended", withState({}), { task: () => "t" }],
  ["name: must be 1 to 40", withState({}), { name: "Pull-Request" }],
  ["context: Expected a Standard Schema", withState({}), { context: Schema.Struct({}) }],
  ["machine: Expected an XState machine", withState({}), { machine: withState({}) }],
  ["upgrade: is not a known field", withState({}), { upgrade: [] }],
  ["timeout: ", withState({}), { timeout: "soon" }],
])("a definition is refused with: %s", (said, config, more) => {
  expect(() => untyped(config, more)).toThrow(said);
});

test("a delay given as text is refused, since XState would not wait for it", () => {
  const define = () => untyped(withState({ after: { soon: "b" } }), {}, { delays: { soon: "5m" } });
  expect(define).toThrow("the delay soon, which must be a number of milliseconds");
});

test("a region may wait for the result of an effect that another asks for", () => {
  const states = { one: region("go"), two: { on: { "go.done": {} } } };
  expect(untyped(withState({ type: "parallel", states }), { effects }).name).toBe("thing");
});

test("start-up refuses a name that is taken, and a machine that has not been through defineKind", async () => {
  const start = (...kinds: object[]) =>
    refusal(createMoorline({ databaseUrl: inject("postgresUrl"), kinds: kinds as never }));
  const thing = untyped(withState({}));
  expect(await start(thing, thing)).toMatch(/^invalid_options: .*already a kind named thing/);
  expect(await start(untyped(withState({}), { name: "run" }))).toMatch(/already a kind named run/);
  expect(await start(thing.machine)).toMatch(/what defineKind returned/);
});
