import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { Moorline, Options } from "../../src/index.ts";
import { eventually, managed } from "../runs/managed.ts";
import { refusal, type Start } from "../runs/scenario.ts";
import { makeProject, sh } from "../support/git.ts";

type Source = Partial<Parameters<Moorline["sources"]["define"]>[0]>;

/** A real repository whose set-up counts its starts in a file outside, and then does `rest`. */
async function withSetup(rest: string, source: Source = {}, options: Partial<Options> = {}) {
  const { root, repository } = makeProject();
  const [ledger, gate] = [join(root, "ledger"), join(root, "gate")];
  const m = await managed({ drivers: [], runEnv: { GATE: gate }, ...options });
  const define = (more: Source) => m.kit.moorline.sources.define({ sourceId: "app", repository, ...more });
  await define({ setup: `echo $$ >> ${ledger}; ${rest}`, ...source });
  const pids = () => (existsSync(ledger) ? readFileSync(ledger, "utf8").split("\n").filter(Boolean).map(Number) : []);
  const start = (more: Start = {}) =>
    m.start({ sourceId: "app", command: ["cat", "node_modules/made"], leases: undefined, ...more });
  return {
    ...m,
    repository,
    define,
    pids,
    start,
    finish: (more?: Start) => start(more).then(m.ended),
    started: (times: number) => eventually(async () => pids().length === times),
    open: () => writeFileSync(gate, ""),
    log: async (runId: string) => (await m.kit.moorline.runs.log({ runId })).text,
  };
}

const install = "mkdir -p node_modules; echo installed > node_modules/made; echo added 3 packages";
const gated = `until [ -e "$GATE" ]; do sleep 0.05; done; ${install}`;
const isAlive = (pid: number) => existsSync(`/proc/${pid}`) && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));

test("it runs once for each new or rebuilt checkout, before the agent, into the run's log", async () => {
  const s = await withSetup(install);
  const first = await s.finish();
  expect(await s.log(first.id)).toMatch(/Setting the checkout up: .*\nadded 3 packages\ninstalled\n$/);
  expect(await s.log((await s.finish()).id)).toBe("installed\n");
  expect(s.pids()).toHaveLength(1);

  expect(await s.finish({ taskId: "other" })).toMatchObject({ status: "succeeded" });
  rmSync(first.workspacePath!, { recursive: true });
  expect(await s.finish()).toMatchObject({ status: "succeeded", checkoutRebuilt: true });
  expect(s.pids()).toHaveLength(3);
});

test.for([install, null])("where a checkout started is in its first run's log, once (set-up: %s)", async (setup) => {
  const s = await withSetup("", { setup });
  sh(s.repository, "git commit -q --allow-empty -m Mine; mv ../origin.git ../away");
  const logged = async () => s.log((await s.finish({ command: ["echo", "working"] })).id);
  const log = await logged();
  expect(log).toMatch(/Could not fetch from origin, so its last known tips.*\n.*main is 1 commit ahead.*working\n$/s);
  expect(log.match(/Could not fetch/g)).toHaveLength(1);
  expect(await logged()).toBe("working\n");
});

test("its failure fails the run with its last lines, less secrets, and the next run tries again", async () => {
  const s = await withSetup(
    'seq 100; echo "no such token: $TOKEN" >&2; exit 3',
    {},
    { secrets: () => "made-up-token" },
  );
  const failed = await s.finish({ secrets: ["TOKEN"] });
  expect(failed).toMatchObject({ status: "failed", reason: "setup_failed", startedAt: null });
  expect(failed.detail).toMatch(/exited with 3\. Its last lines:\n(\d+\n){8,}(100\n)?no such token: \*\*\*/);
  await s.define({ setup: install });
  expect(await s.finish()).toMatchObject({ status: "succeeded" });
});

test("it is ended at its time limit", async () => {
  const s = await withSetup(gated, { setupTimeout: 500 });
  expect(await s.finish()).toMatchObject({ reason: "setup_failed", detail: expect.stringContaining("setupTimeout") });
  expect(s.pids().filter(isAlive)).toEqual([]);
});

test("it goes on through a restart, and starts again if its runner dies, never beside itself", async () => {
  const s = await withSetup(gated);
  const runId = await s.start();
  await s.started(1);
  await s.kit.restart();
  const { status, wait, runnerPid } = await s.run(runId);
  expect([status, wait?.reason]).toEqual(["queued", expect.stringContaining("is being set up")]);
  process.kill(runnerPid!, "SIGKILL");
  await s.started(2);
  expect(s.pids().map(isAlive)).toEqual([false, true]);
  s.open();
  expect(await s.ended(runId)).toMatchObject({ status: "succeeded" });
  expect(s.pids()).toHaveLength(2);
});

test("in a shared checkout the others wait, and one takes over from a run that is cancelled", async () => {
  const s = await withSetup(gated, { mode: "shared_workspace" });
  const first = await s.start();
  await s.started(1);
  const others = [await s.start({ taskId: "u" }), await s.start({ taskId: "v" })];
  await s.kit.moorline.runs.cancel(first);
  expect(await s.ended(first)).toMatchObject({ status: "cancelled" });
  await s.started(2);
  expect(s.pids().map(isAlive)).toEqual([false, true]);
  s.open();
  for (const id of others) expect(await s.ended(id)).toMatchObject({ status: "succeeded" });
  expect(s.pids()).toHaveLength(2);
});

test("a hosted run starts only once its checkout is set up", async () => {
  const s = await withSetup(install);
  const id = await s.start({ command: undefined });
  await s.kit.moorline.waitFor({ kind: "run", id, status: "running" });
  expect(existsSync(join((await s.run(id)).workspacePath!, "node_modules/made"))).toBe(true);
  expect(await s.log(id)).toContain("added 3 packages");
});

test("the repository's own checkout is not set up", async () => {
  const s = await withSetup(install, { strategy: "project_primary", mode: "shared_workspace" });
  expect(await s.finish({ command: ["true"] })).toMatchObject({ status: "succeeded" });
  expect(s.pids()).toEqual([]);
});

test("gc reclaims what it made from a checkout that is kept, and the next run has it made again", async () => {
  const s = await withSetup(install, { cooldown: 0 });
  const { workspacePath: path, workspaceId: id } = await s.finish({ command: ["sh", "-c", "echo mine > notes.txt"] });
  const { moorline } = s.kit;
  await moorline.tasks.update({ taskId: "t", status: "done" });
  await eventually(async () => (await moorline.explain({ kind: "workspace", id: id! })).wait?.stuck);
  const present = () => ["notes.txt", "node_modules"].filter((name) => existsSync(join(path!, name)));
  await moorline.gc();
  await moorline.gc({ reclaim: true, dryRun: true });
  expect(present()).toEqual(["notes.txt", "node_modules"]);

  const [decided] = (await moorline.gc({ reclaim: true })).workspaces;
  expect([decided?.decision, present()]).toEqual(["keep", ["notes.txt"]]);
  expect(decided?.reclaimedBytes).toBeGreaterThan(0);
  expect((await moorline.status()).stuck).toMatchObject([{ id }]);
  expect(await s.finish()).toMatchObject({ status: "succeeded" });
  expect(s.pids()).toHaveLength(2);
});

test("a blank command removes it, and a time limit needs one", async () => {
  const s = await withSetup(install);
  await s.define({ setup: " " });
  expect(await s.kit.moorline.explain({ kind: "source", id: "app" })).toMatchObject({ setup: null });
  expect(await refusal(s.define({ setupTimeout: "1m" }))).toMatch(/^invalid_input: setupTimeout/);
});
