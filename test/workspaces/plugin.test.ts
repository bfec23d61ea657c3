import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { pluginProvider } from "../../src/index.ts";
import { scenario } from "../runs/scenario.ts";
import { eventually } from "../supervisor/support.ts";
import { temporaryDirectory, write } from "../support/git.ts";
import { inApp } from "./checkout.ts";

/** A running run whose workspace a plugin has prepared. A switch is a file that its worker looks for. */
async function withWorker(...switches: string[]) {
  const directory = temporaryDirectory();
  const read = (name: string) => readFileSync(join(directory, name), "utf8");
  const turnOn = (name: string) => write(directory, { [name]: "" });
  for (const name of ["calls", ...switches]) turnOn(name);
  const command = [process.execPath, join(import.meta.dirname, "fickle-worker.ts"), directory];
  const s = await scenario({ providers: [pluginProvider({ name: "plugin", command })] });
  const declared = () => s.sql("select from $schema.settings where name = 'contract/plugin'");
  await eventually(async () => expect(await declared()).toHaveLength(1));
  await s.api.sources.define({ ...inApp, provider: "plugin" });
  const run = await s.start(inApp);
  expect(await s.run(run)).toMatchObject({ status: "running" });

  return {
    s,
    run,
    turnOn,
    turnOff: (name: string) => rmSync(join(directory, name)),
    calls: (operation: string) => read("calls").match(new RegExp(`^${operation} .*`, "gm")) ?? [],
    /** Ends the worker, and lets no other start. */
    stop: async () => {
      turnOn("absent");
      const pid = Number(read("pid"));
      process.kill(pid, "SIGKILL");
      await eventually(() => expect(() => process.kill(pid, 0)).toThrow("ESRCH"));
    },
  };
}

test("a worker that ran and has stopped is sent nothing, and its successor makes the export", async () => {
  const { s, run, stop, turnOff, calls } = await withWorker();
  await stop();
  await s.complete(run);
  expect(await s.run(run)).toMatchObject({
    phase: "retryable_failure",
    workspaceFailure: { kind: "worker_unavailable", reason: null, retryable: true },
  });
  expect(calls("finalize")).toEqual([]);

  turnOff("absent");
  await eventually(async () => {
    if ((await s.run(run)).decision === null) await s.retry("run", run);
    expect(await s.run(run)).toMatchObject({ status: "succeeded", workspaceFailure: null });
  });
  expect(calls("finalize")).toHaveLength(1);
});

test("a reply that cannot be read is a failure of transport, and the call is repeated under its id", async () => {
  const { s, run, turnOn, turnOff, calls } = await withWorker();
  turnOn("garbled");
  await s.complete(run);
  expect((await s.run(run)).workspaceFailure).toEqual({ kind: "transport", reason: null, retryable: true });
  expect(await s.dump()).not.toContain("sk-secret");

  turnOff("garbled");
  await s.advance("30s");
  expect(await s.run(run)).toMatchObject({ status: "succeeded" });
  const [first, ...rest] = calls("finalize");
  expect(rest).toEqual([first]);
});

test("cleanup that is parked wakes by itself when a worker that can tell what is merged becomes ready", async () => {
  const { s, run, stop, turnOff, calls } = await withWorker("no-ancestry");
  const { id } = await s.workspaceOf(run);
  await s.cancel(run);
  await s.api.tasks.update({ taskId: "t", status: "cancelled" });
  await s.advance("1 day");
  await stop();
  await s.restart();
  await s.advance("1 day");
  expect(await s.stuck()).toMatchObject([{ id, wait: { reason: expect.stringContaining("what is merged") } }]);
  expect(calls("inspect")).toEqual([]);

  turnOff("no-ancestry");
  turnOff("absent");
  await eventually(async () => expect(await s.workspace(id)).toMatchObject({ status: "removed" }));
});
