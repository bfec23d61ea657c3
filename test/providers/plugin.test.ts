import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as References from "effect/References";
import * as Scope from "effect/Scope";
import { expect, onTestFinished, test, vi } from "vitest";
import { connectProvider } from "../../src/providers/connect.ts";
import { type PluginOptions, pluginProvider } from "../../src/providers/plugin/index.ts";
import { temporaryDirectory } from "../support/git.ts";
import { request, sourceOf } from "./requests.ts";

vi.mock("../../src/limits.ts", async (original) => {
  const real = await original<typeof import("../../src/limits.ts")>();
  return { ...real, delays: { ...real.delays, providerGraceMs: 100, workerStopMs: 500 } };
});

const scripted = [process.execPath, join(import.meta.dirname, "workers/scripted.ts")];
const eventually = <A>(check: () => A | Promise<A>) => vi.waitFor(check, { timeout: 30_000, interval: 20 });
const isRunning = (pid: string) => /^\s*[^Z\s]/.test(spawnSync("ps", ["-o", "stat=", "-p", pid]).stdout.toString());

async function start(options: Partial<PluginOptions> = {}) {
  const scope = Scope.makeUnsafe();
  const close = () => Effect.runPromise(Scope.close(scope, Exit.void));
  onTestFinished(close);
  const onContract = vi.fn();
  const connection = await connectProvider(
    pluginProvider({ name: "p", command: scripted, ...options }),
    onContract,
  ).pipe(Scope.provide(scope), Effect.provideService(References.MinimumLogLevel, "None"), Effect.runPromise);
  return {
    connection,
    onContract,
    close,
    failure: (changes: Parameters<typeof request>[0]) =>
      Effect.runPromise(Effect.flip(connection.prepare(request(changes)))),
    ready: () => eventually(() => Effect.runPromise(connection.prepare(request({ operationId: "answer" })))),
  };
}

test("a worker that is absent or still starting is unavailable, and a retry may help", async () => {
  for (const command of [["/no/such/worker"], scripted]) {
    const { connection, failure } = await start({ command });
    expect(await failure({})).toEqual({ kind: "worker_unavailable", reason: null, retryable: true });
    expect(connection.contract()).toBeNull();
  }
});

test("a worker without the operations is plainly unavailable", async () => {
  const { failure, onContract } = await start({ command: [...scripted, "empty"] });
  await eventually(async () =>
    expect(await failure({})).toEqual({ kind: "unavailable", reason: null, retryable: false }),
  );
  expect(onContract).not.toHaveBeenCalled();
});

test("a worker that is killed fails its call and is restarted, with no news of the same contract", async () => {
  const { ready, failure, onContract } = await start();
  const first = await ready();
  expect(await failure({ operationId: "die" })).toEqual({ kind: "worker_exited", reason: null, retryable: true });
  expect((await ready()).binding).not.toBe(first.binding);
  expect(onContract).toHaveBeenCalledOnce();
});

test("a call that hangs times out and is aborted, and a worker that hangs is replaced", async () => {
  const { ready, failure } = await start();
  const first = await ready();
  const aborted = join(temporaryDirectory(), "aborted");
  const timeout = { kind: "timeout", reason: null, retryable: true };
  expect(await failure({ operationId: "wait", deadline: Date.now(), source: sourceOf(aborted) })).toEqual(timeout);
  await eventually(() => expect(existsSync(aborted)).toBe(true));
  expect(await failure({ operationId: "freeze", deadline: Date.now() })).toEqual(timeout);
  expect((await ready()).binding).not.toBe(first.binding);
});

test("a worker gives only its reason, gets none of our secrets, and ends with the scope", async () => {
  vi.stubEnv("MOORLINE_TOKEN", "secret").stubEnv("DATABASE_URL", "secret");
  onTestFinished(() => void vi.unstubAllEnvs());
  const { connection, ready, close } = await start({ env: { GIVEN: "1" } });
  const { binding: pid, baseCommit: variables } = await ready();
  expect(variables).toContain("GIVEN");
  expect(variables).not.toMatch(/MOORLINE_TOKEN|DATABASE_URL/);
  expect(await Effect.runPromise(Effect.flip(connection.inspect(request())))).toEqual({
    kind: "provider",
    reason: "credential_unavailable",
    retryable: false,
  });
  expect(isRunning(pid)).toBe(true);
  await close();
  expect(isRunning(pid)).toBe(false);
});

test("a worker exits when its parent is killed", async () => {
  const pid = spawnSync(process.execPath, [join(import.meta.dirname, "workers/parent.ts")]).stdout.toString();
  expect(pid).toMatch(/^\d+$/);
  await eventually(() => expect(isRunning(pid)).toBe(false));
});
