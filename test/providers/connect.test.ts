import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as TestClock from "effect/testing/TestClock";
import { expect, test, vi } from "vitest";
import { delays, limits } from "../../src/limits.ts";
import { connectProvider } from "../../src/providers/connect.ts";
import { type Provider, WorkspaceError } from "../../src/providers/provider.ts";
import { request } from "./requests.ts";

const contract = { modes: [], strategies: [], finalize: false, pullRequestHints: false, ancestry: false, local: false };

function connect(call: (request: unknown, signal: AbortSignal) => unknown, more: object = {}) {
  const provider = { name: "p", contract, prepare: call, inspect: call, finalize: call, remove: call, ...more };
  return Effect.runSync(Effect.scoped(connectProvider(provider as Provider, () => {})));
}

const failureOf = <E>(call: Effect.Effect<unknown, E>) => Effect.runPromise(Effect.flip(call));

test.each([
  ["our error class", new WorkspaceError("storage_pending", "secret"), "storage_pending", true],
  ["an own property", { workspaceFailureReason: "binding_mismatch" }, "binding_mismatch", false],
  ["a prototype", Object.create({ workspaceFailureReason: "binding_mismatch" }), null, true],
  ["a getter", Object.defineProperty({}, "workspaceFailureReason", { get: () => "binding_mismatch" }), null, true],
  ["a reason outside the table", { workspaceFailureReason: "toString" }, null, true],
  ["null", null, null, true],
])("of a failure given through %s, only a known reason is left", async (_name, error, reason, retryable) => {
  const { prepare } = connect(() => {
    throw error;
  });
  expect(await failureOf(prepare(request()))).toEqual({ kind: "provider", reason, retryable });
});

test("an answer loses its unknown keys, and its risks are cut to the limit", async () => {
  const risks = Array.from({ length: 1000 }, () => ({ code: "dirty", subject: "a", secret: 1 }));
  const { remove } = connect(() => ({ binding: "binding", outcome: "kept", risks, secret: 1 }));
  expect(await Effect.runPromise(remove(request()))).toEqual({
    binding: "binding",
    outcome: "kept",
    risks: Array.from({ length: limits.risksKeptMax }, () => ({ code: "dirty", subject: "a" })),
  });
});

test("an answer of the wrong kind, or for another binding, is a failure", async () => {
  const { inspect, remove } = connect(() => ({ binding: "another", outcome: "removed" }));
  expect(await failureOf(inspect(request()))).toEqual({ kind: "provider", reason: null, retryable: true });
  expect(await failureOf(remove(request()))).toMatchObject({ reason: "binding_mismatch" });
});

test("no call goes to a provider that lacks an operation, or to a finalize that was not declared", async () => {
  const call = vi.fn();
  expect(await failureOf(connect(call, { remove: undefined }).prepare(request()))).toMatchObject({
    kind: "unavailable",
  });
  expect(await failureOf(connect(call).finalize(request()))).toMatchObject({ reason: "unsupported_operation" });
  expect(call).not.toHaveBeenCalled();
});

test("a provider's own helpers named reclaim and diff are never called", async () => {
  const helper = vi.fn();
  const { reclaim, diff } = connect(helper, { reclaim: helper, diff: helper });
  expect(await failureOf(reclaim(request()))).toMatchObject({ reason: "unsupported_operation", retryable: false });
  expect(await failureOf(diff(request()))).toMatchObject({ reason: "unsupported_operation", retryable: false });
  expect(helper).not.toHaveBeenCalled();
});

test("what was reclaimed is checked, and a patch is cut to the limit at the end of a line", async () => {
  const line = `${"x".repeat(999)}\n`;
  const { reclaim, diff } = connect(vi.fn(), {
    contract: { ...contract, reclaim: true, diff: true },
    reclaim: () => ({ binding: "binding", paths: 1, bytes: -1 }),
    diff: () => ({ binding: "binding", base: "base", patch: line.repeat(5000), truncated: false }),
  });
  expect(await failureOf(reclaim(request()))).toEqual({ kind: "provider", reason: null, retryable: true });
  const { patch, truncated } = await Effect.runPromise(diff(request()));
  expect([patch.length, truncated]).toEqual([limits.patchCharsMax - (limits.patchCharsMax % 1000), true]);
});

function hanging() {
  const signals: AbortSignal[] = [];
  return { signals, ...connect((_request, signal) => new Promise(() => signals.push(signal))) };
}

test("a call is aborted at its deadline, and given up a little later", () =>
  Effect.gen(function* () {
    const { prepare, signals } = hanging();
    const call = yield* Effect.forkChild(Effect.flip(prepare(request({ deadline: 1000 }))));
    yield* TestClock.adjust(999);
    expect(signals[0]?.aborted).toBe(false);
    yield* TestClock.adjust(delays.providerGraceMs);
    expect([signals[0]?.aborted, call.pollUnsafe()]).toEqual([true, undefined]);
    yield* TestClock.adjust(1);
    expect(yield* Fiber.join(call)).toEqual({ kind: "timeout", reason: null, retryable: true });
  }).pipe(Effect.provide(TestClock.layer()), Effect.runPromise));

test("interrupting a call aborts it", async () => {
  const { prepare, signals } = hanging();
  const call = Effect.runFork(prepare(request()));
  await vi.waitFor(() => expect(signals).toHaveLength(1));
  await Effect.runPromise(Fiber.interrupt(call));
  expect(signals[0]?.aborted).toBe(true);
});
