import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import * as Effect from "effect/Effect";
import * as Logger from "effect/Logger";
import * as Tracer from "effect/Tracer";
import { describe, expect, test } from "vitest";
import { Moorline } from "../../src/effect.ts";
import { pluginProvider, WorkspaceError } from "../../src/index.ts";
import { always, callsOf, operations, scenario } from "../runs/scenario.ts";
import { temporaryDirectory } from "../support/git.ts";
import { enable, inApp } from "./checkout.ts";

const secret = "token sk-secret was refused";
const passing = [
  "storage_pending",
  "runtime_unavailable",
  "remote_incomplete",
  "context_changed",
  "deadline_exceeded",
] as const;
const lasting = [
  "unsupported_operation",
  "configuration_unavailable",
  "credential_unavailable",
  "storage_grant_unavailable",
  "binding_mismatch",
  "runtime_connection_invalid",
] as const;

type Row = [thrown: Error, reason: string | null, retryable: boolean];

class Inherited extends Error {}
Object.assign(Inherited.prototype, { workspaceFailureReason: "credential_unavailable" });

test("a failure reaches the run as a kind, a reason and whether a retry helps, in our words only", async () => {
  const s = await scenario();
  const table: Row[] = [
    ...passing.map((reason): Row => [new WorkspaceError(reason, secret), reason, true]),
    ...lasting.map((reason): Row => [new WorkspaceError(reason, secret), reason, false]),
    [Object.assign(new Error(secret), { workspaceFailureReason: "binding_mismatch" }), "binding_mismatch", false],
    [Object.assign(new Error(secret), { workspaceFailureReason: secret }), null, true],
    [new Inherited(secret), null, true],
    [new Error(secret), null, true],
  ];
  for (const [n, [thrown, reason, retryable]] of table.entries()) {
    s.provider.faults.fail("finalize", thrown);
    const runId = await s.finish({ ...inApp, taskId: `t${n}` });
    const { workspaceFailure, phase, detail } = await s.run(runId);
    expect(workspaceFailure).toEqual({ kind: "provider", reason, retryable });
    expect(phase).toBe(retryable ? "retryable_failure" : "terminal_failure");
    expect(detail?.includes("retry")).toBe(retryable);
    if (retryable) await s.cancel(runId);
  }
  expect(await s.dump()).not.toContain("sk-secret");
});

test("the same fields reach the log and the span", async () => {
  const s = await scenario({ supervise: false });
  s.provider.faults.fail("prepare", new WorkspaceError("credential_unavailable", secret));
  const run = await s.start(inApp);

  const logged: unknown[] = [];
  const spans: Tracer.Span[] = [];
  const tracer = Tracer.make({ span: (options) => spans[spans.push(new Tracer.NativeSpan(options)) - 1]! });
  await Moorline.use(({ node }) => node.reconcile()).pipe(
    Effect.provide(Moorline.layer(s.kit.options)),
    Effect.provide(Logger.layer([Logger.map(Logger.formatStructured, (entry) => logged.push(entry))])),
    Effect.withTracer(tracer),
    Effect.runPromise,
  );

  const failure = { kind: "provider", reason: "credential_unavailable", retryable: false };
  const attributes = Object.fromEntries(spans.find(({ name }) => name === "workspace.prepare")?.attributes ?? []);
  expect(await s.run(run)).toMatchObject({ status: "failed", workspaceFailure: failure });
  expect(logged).toContainEqual(expect.objectContaining({ annotations: expect.objectContaining(failure) }));
  expect(attributes).toMatchObject(failure);
  expect(JSON.stringify([logged, attributes])).not.toContain("sk-secret");
});

test.for([
  ["of the wrong kind", { outcome: "removed" }],
  ["for another binding", { binding: "other", head: "abc", branch: null }],
] as const)("an answer %s is no export", async ([, answer]) => {
  const s = await scenario();
  s.provider.faults.answer("finalize", answer);
  expect(await s.run(await s.finish(inApp))).toMatchObject({ decision: null, workspaceFailure: { kind: "provider" } });
});

test("a provider that is disabled during a run is plainly unavailable, and gets no call", async () => {
  const s = await scenario();
  const run = await s.start(inApp);
  await enable(s, false);
  await s.complete(run);
  expect(await s.run(run)).toMatchObject({ workspaceFailure: { kind: "unavailable", reason: null, retryable: false } });
  expect(operations(s.provider)).toEqual(["prepare"]);
});

test.for([
  ["storage_pending", 5],
  ["credential_unavailable", 1],
] as const)("set-up that keeps failing with %s makes %i attempts for its run", async ([reason, attempts]) => {
  const s = await scenario();
  s.provider.faults.fail("prepare", reason, always);
  const run = await s.start({ ...inApp, leases: [{ driver: "fake" }] });
  await s.advance("1m", 5);
  expect(await s.run(run)).toMatchObject({ status: "failed", reason: "workspace_failed", leases: [] });
  expect(callsOf(s.provider, "prepare").filter((call) => call.run === run)).toHaveLength(attempts);
});

describe("a plugin whose worker is absent at set-up", () => {
  const absent = { kind: "worker_unavailable", reason: null, retryable: true };

  async function withoutWorker() {
    const marker = join(temporaryDirectory(), "installed");
    const command = [process.execPath, fileURLToPath(new URL("worker.ts", import.meta.url)), marker];
    const s = await scenario({ providers: [pluginProvider({ name: "plugin", command })] });
    await s.api.sources.define({ ...inApp, provider: "plugin" });
    return { s, run: await s.start(inApp), install: () => writeFileSync(marker, "") };
  }

  test("is waited for", async () => {
    const { s, run, install } = await withoutWorker();
    // No timer fires under a restore, so however slowly the worker starts, no attempt is spent.
    await s.api.settings.setRestoring(true);
    expect(await s.workspaceOf(run)).toMatchObject({ status: "reserved", failure: absent });
    install();
    const declared = () => s.sql("select from $schema.settings where name = 'contract/plugin'");
    await expect.poll(declared, { timeout: 50_000 }).toHaveLength(1);
    await s.api.settings.setRestoring(false);
    await s.advance("1m");
    expect(await s.complete(run).then(() => s.run(run))).toMatchObject({ status: "succeeded", workspaceFailure: null });
  });

  test("fails the run in the end, and leaves nothing to clean up, since nothing was sent", async () => {
    const { s, run } = await withoutWorker();
    await s.advance("1m", 5);
    expect(await s.run(run)).toMatchObject({ status: "failed", workspaceFailure: absent });
    expect(await s.workspaceOf(run)).toMatchObject({ status: "removed" });
    expect(await s.stuck()).toEqual([]);
  });
});
