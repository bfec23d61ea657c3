// One task's whole life in remote sandboxes, for any engine that can supply a fleet.
import { expect, vi } from "vitest";
import { tool } from "../../src/demo/scene.ts";
import type { Moorline } from "../../src/index.ts";
import type { ProcessIdentity } from "../../src/machines/run/runner.ts";
import { bundleAgent, gitIdentity } from "../support/agent.ts";
import { git, makeProject, type Project, sh, squashMerge } from "../support/git.ts";
import { query } from "../support/query.ts";
import { logOf } from "./site.ts";

export interface StorySupervisor {
  /** Whether this is its process. */
  readonly is: (process: ProcessIdentity) => boolean;
  /** Kills it, with no chance to tidy up, and deletes its data directory. */
  discard(): Promise<void>;
}

/** Two supervisors that share only a database and an engine. */
export interface StoryFleet {
  readonly client: Moorline;
  readonly databaseUrl: string;
  readonly supervisors: readonly StorySupervisor[];
  readonly lease: { readonly driver: string; readonly spec?: Record<string, string> };
  /** The project's remote, by a name that sandboxes and supervisors can both reach. */
  readonly repository: string;
  /** What the engine holds for this fleet, by its own account: sandboxes in any state, and their volumes. */
  readonly left: () => Promise<string[]>;
}

const prompt = [
  "pid",
  "sh echo once >> work.txt; git add work.txt; git commit -qm Unpushed; echo draft >> notes.txt",
  // It counts until the test makes that branch.
  'sh n=0; until git ls-remote --exit-code origin go >/dev/null; do echo "count $((n += 1))"; sleep 0.2; done; echo "counted $n"',
  "pid",
  tool("set_task_monitor", { idempotencyKey: "ci", monitor: { nextCheckAt: "{{now+3600000}}", notes: "Wait for CI" } }),
  tool("complete_run", { verdict: "yielded" }),
  "on-wake sh git log -1 --format=%s; git status --porcelain; cat work.txt notes.txt",
  "on-wake sh git add notes.txt; git commit -qm Notes; git push -q",
  `on-wake ${tool("complete_run", { verdict: "needs_review" })}`,
].join("\n");

/** The example agent is in the repository, so an image needs only a shell, Node and git. */
async function projectWithAgent(): Promise<Project> {
  const project = makeProject();
  bundleAgent(project.repository);
  sh(project.repository, "git add agent.mjs; git commit -qm Agent; git push -q origin main");
  return project;
}

const countsIn = (log: string) => [...log.matchAll(/^count (\d+)$/gm)].map(([, count]) => Number(count));

export async function playStory(open: (project: Project) => Promise<StoryFleet>): Promise<void> {
  const project = await projectWithAgent();
  const { client, databaseUrl, supervisors, lease, repository, left } = await open(project);
  const rows = (statement: string) => query<{ node: string }>(databaseUrl, statement);
  const run = (id: string) => client.explain({ kind: "run", id });
  const task = () => client.explain({ kind: "task", id: "t" });
  const eventually = <A>(check: () => Promise<A>) =>
    vi.waitUntil(check, { timeout: 120_000, interval: 150 }).catch(async (cause: unknown) => {
      const latest = await run((await task()).runs.at(-1)!.id);
      throw new Error(`The story stopped, with this run: ${JSON.stringify(latest)}`, { cause });
    });
  async function watcherOf(id: string) {
    const [claim] = await rows(`select node from moorline.schedule where kind = 'run' and id = '${id}'`);
    return claim?.node ? supervisors.find(({ is }) => is(JSON.parse(claim.node))) : undefined;
  }
  /** Fails at once, with the run's own account, if it ends first. */
  const countsPast = (id: string, count: number) =>
    eventually(async () => {
      const [found, log] = [await run(id), await logOf(client, id)];
      expect(["queued", "running"], `${found.detail}\n${log}`).toContain(found.status);
      return countsIn(log).length > count;
    });
  async function settled(id: string) {
    await client.waitFor({ kind: "run", id });
    const [found, log] = [await run(id), await logOf(client, id)];
    expect(found, `${found.detail}\n${log}`).toMatchObject({ status: "succeeded", stateLost: false, hold: null });
    const released = await client.waitFor({ kind: "lease", id: found.leases[0]!.id, status: "released" });
    expect(released).toMatchObject({ resource: "destroyed" });
    await expect.poll(left, { timeout: 60_000, interval: 150 }).toEqual([]);
    return { ...found, log };
  }

  // An ACP agent works in a sandbox.
  expect(supervisors).toHaveLength(2);
  await client.sources.define({ sourceId: "app", repository, cooldown: 0 });
  const { runId } = await client.runs.start({
    taskId: "t",
    sourceId: "app",
    command: ["node", "agent.mjs", "--sessions", "../sessions"],
    acp: { prompt },
    env: gitIdentity,
    leases: [lease],
    disposition: "destroy",
  });
  await countsPast(runId, 2);
  const before = await run(runId);
  expect(before).toMatchObject({ runnerPid: expect.any(Number), session: expect.anything() });
  const firstSandbox = await left();
  expect(firstSandbox).not.toEqual([]);

  // Its supervisor is killed, and the other adopts it.
  const watcher = await eventually(() => watcherOf(runId));
  await watcher.discard();
  await eventually(async () => (await watcherOf(runId)) === supervisors.find((each) => each !== watcher));
  await countsPast(runId, countsIn(await logOf(client, runId)).length + 2);
  expect(await run(runId)).toMatchObject({ runnerPid: before.runnerPid, session: before.session });
  expect(await left()).toEqual(firstSandbox);

  // It yields, and its sandbox is destroyed with the only checkout. Nothing was lost from its log, or done twice.
  git(project.origin, "branch", "go", "main");
  const first = await settled(runId);
  expect(first.verdict).toBe("yielded");
  expect(first.log.match(/^counted \d+$/gm)).toHaveLength(1);
  const counted = Number(/^counted (\d+)$/m.exec(first.log)?.[1]);
  expect(countsIn(first.log)).toEqual(Array.from({ length: counted }, (_, index) => index + 1));
  const pids = first.log.match(/^pid \d+$/gm);
  expect(pids).toEqual([expect.any(String), pids?.[0]]);
  expect(git(project.origin, "log", "--all", "--format=%s")).toBe("Agent\nStart");
  expect(await task()).toMatchObject({ runs: [{ id: runId }], monitor: { status: "scheduled" } });

  // A signal wakes it in a new sandbox, which has the commit and the file.
  await client.signals.send({ taskId: "t", key: "ci", text: "CI has passed" });
  const second = await settled((await eventually(async () => (await task()).runs[1])).id);
  expect(second).toMatchObject({ wake: { reason: "signalled" }, verdict: "needs_review" });
  expect(second.leases[0]!.ref).not.toBe(first.leases[0]!.ref);
  expect(second.log).toContain("CI has passed");
  expect(second.log).toContain("\nUnpushed\n?? notes.txt\nonce\ndraft\nexit 0\n");

  // The work is merged, and the workspace goes with its export.
  const exports = "select from moorline.chunks where kind = 'workspace'";
  expect(await rows(exports)).not.toEqual([]);
  squashMerge(project, "moorline/t");
  expect(git(project.origin, "show", "main:work.txt", "main:notes.txt")).toBe("once\ndraft");
  await client.tasks.update({ taskId: "t", status: "done" });
  const workspace = await eventually(async () => {
    const found = await client.explain({ kind: "workspace", id: first.workspaceId! });
    return (found.status === "removed" || found.wait?.stuck) && found;
  });
  expect(workspace).toMatchObject({ status: "removed", delivery: "merged" });
  expect([await rows(exports), await left(), (await task()).runs.length]).toEqual([[], [], 2]);
}
