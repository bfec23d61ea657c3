import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { Collected } from "../../src/api/views.ts";
import type { Explanation } from "../../src/kinds/index.ts";
import { eventually } from "../cli/program.ts";
import { git, makeProject, sh, write } from "../support/git.ts";
import type { Node, Site } from "./site.ts";

/** How long after it was set a wake is due. It is past the grace that `gc` gives an orphan. */
export const wakeInMs = 2 * 3_600_000;

type Post = Node["post"];

/** One thing that a node leaves unfinished. */
export interface Work {
  /** Its bytes are where they were left. */
  readonly expectKept: () => void;
  /** Does what its owner would do next. */
  readonly carryOn: (post: Post) => Promise<unknown>;
  /** Waits until that has had its effect, and checks it. */
  readonly expectCarriedOn: (node: Node) => Promise<void>;
}

/** One task, with a directory outside Moorline's in which its commands leave their marks. */
function bench(site: Site, taskId: string) {
  const directory = join(site.shell.cwd, taskId);
  write(directory, { marks: "" });
  const start = (post: Post, input: object) => post("runs/start", { taskId, env: { BENCH: directory }, ...input });
  return {
    taskId,
    directory,
    start,
    script: (post: Post, script: string, input: object = {}) =>
      start(post, { command: ["sh", "-ec", script], ...input }),
    marks: () => read(directory, "marks"),
    /** The task's runs, once it has this many and they have let go of it. */
    async ended(node: Node, count: number): Promise<Explanation<"run">[]> {
      const { runs } = await eventually(async () => {
        const task = await node.explain("task", taskId);
        expect(task.runs.filter(({ status }) => status !== "queued" && status !== "running")).toHaveLength(count);
        expect(task.ownerRunId).toBeNull();
        return task;
      });
      expect(runs).toHaveLength(count);
      return Promise.all(runs.map(({ id }) => node.explain("run", id)));
    },
  };
}

type Leave = (task: ReturnType<typeof bench>, node: Node, site: Site) => Promise<Work>;

const read = (...path: string[]) => readFileSync(join(...path), "utf8");
const reusable = [{ driver: "local", policy: "reuse_by_workspace", keepWarm: "1 day" }];

const leaseBecomes = (node: Node, { leases }: Explanation<"run">, lease: object) =>
  eventually(async () => expect(await node.explain("lease", leases[0]!.id)).toMatchObject(lease));

const liveRun: Leave = async (task, node) => {
  const waiting = "until [ -e $BENCH/go ]; do sleep 0.2; done";
  await task.script(node.post, `echo began >> $BENCH/marks; ${waiting}; echo ended >> $BENCH/marks; exit 7`);
  await eventually(() => expect(task.marks()).toBe("began\n"));
  return {
    expectKept: () => expect(task.marks()).toBe("began\n"),
    carryOn: async () => write(task.directory, { go: "" }),
    async expectCarriedOn(next) {
      expect(await task.ended(next, 1)).toMatchObject([{ status: "failed", exitCode: 7 }]);
      expect(task.marks()).toBe("began\nended\n");
    },
  };
};

const warmAgent: Leave = async (task, node, { release }) => {
  const command = [process.execPath, join(release, "demo", "agent.js"), "--sessions", task.directory];
  const ask = (post: Post, prompt: string) =>
    task.start(post, { command, acp: { prompt }, leases: reusable, disposition: "keep_running" });
  await ask(node.post, "say first");
  const [first] = await task.ended(node, 1);
  await leaseBecomes(node, first!, { status: "retained", resource: "running" });
  const turns = () => JSON.parse(read(task.directory, `${first!.session}.json`)).turns as { pid: number }[];
  const { pid } = turns()[0]!;
  return {
    expectKept: () => expect(process.kill(pid, 0)).toBe(true),
    carryOn: (post) => ask(post, 'tool complete_run {"verdict":"done"}'),
    async expectCarriedOn(next) {
      const [, second] = await task.ended(next, 2);
      expect(second).toMatchObject({ status: "succeeded", handedOverFrom: first!.id, session: first!.session });
      expect(turns()).toMatchObject([{ pid }, { pid }]);
      expect((await next.explain("task", task.taskId)).status).toBe("done");
    },
  };
};

const keptCheckout: Leave = async (task, node) => {
  const { taskId } = task;
  const { repository } = makeProject(task.directory);
  await node.post("sources/define", { sourceId: taskId, repository, cooldown: 0 });
  const place = { sourceId: taskId, disposition: "destroy" };
  await task.script(node.post, "echo edit >> a.txt; echo untracked > notes.txt", place);
  const [first] = await task.ended(node, 1);
  const [id, path] = [first!.workspaceId!, first!.workspacePath!];
  const finish = async (by: Node) => {
    await by.post("tasks/update", { taskId, status: "done" });
    await eventually(async () => {
      const workspace = await by.explain("workspace", id);
      expect(workspace.wait?.stuck, JSON.stringify(workspace)).toBe(true);
    });
  };
  await finish(node);
  const bytes = "one\nedit\nuntracked\n";
  const expectKept = () => expect(read(path, "a.txt") + read(path, "notes.txt")).toBe(bytes);
  return {
    expectKept,
    async carryOn(post) {
      await post("tasks/update", { taskId, status: "todo" });
      await task.script(post, "cat a.txt notes.txt >> $BENCH/marks", place);
    },
    async expectCarriedOn(next) {
      const [, second] = await task.ended(next, 2);
      expect(second).toMatchObject({ status: "succeeded", workspaceId: id, workspacePath: path });
      expect(task.marks()).toBe(bytes);

      await finish(next);
      for (const step of [
        "git add --all; git commit -qm Work",
        "git push -q origin HEAD",
        "git push -q origin HEAD:main",
      ]) {
        const { workspaces } = await next.post<Collected>("gc");
        expect(workspaces).toContainEqual(expect.objectContaining({ id, decision: "keep" }));
        expectKept();
        sh(path, step);
      }
      await eventually(async () => {
        await next.post("gc");
        expect((await next.explain("workspace", id)).status).toBe("removed");
      });
      expect(existsSync(path)).toBe(false);
      expect(git(repository, "worktree", "list")).not.toContain(path);
    },
  };
};

const stoppedLease: Leave = async (task, node) => {
  await task.script(node.post, "echo only copy > file", { leases: reusable });
  const [first] = await task.ended(node, 1);
  await leaseBecomes(node, first!, { resource: "stopped" });
  const ref = first!.leases[0]!.ref!;
  return {
    expectKept: () => expect(read(ref, "file")).toBe("only copy\n"),
    carryOn: (post) => task.script(post, "cat file >> $BENCH/marks", { leases: reusable, disposition: "destroy" }),
    async expectCarriedOn(next) {
      const [, second] = await task.ended(next, 2);
      expect(second).toMatchObject({ status: "succeeded", stateLost: false, leases: [{ ref }] });
      expect(task.marks()).toBe("only copy\n");
      await leaseBecomes(next, second!, { resource: "destroyed" });
      expect(existsSync(ref)).toBe(false);
    },
  };
};

const scheduledWake: Leave = async (task, node) => {
  await task.script(node.post, 'echo "notes: $MOORLINE_WAKE_NOTES" >> $BENCH/marks');
  await task.ended(node, 1);
  await node.post("monitors/set", { taskId: task.taskId, key: "k", in: wakeInMs, notes: "look at CI" });
  return {
    expectKept: () => expect(task.marks()).toBe("notes: \n"),
    carryOn: async () => {},
    async expectCarriedOn(next) {
      const [, woken] = await task.ended(next, 2);
      expect(woken).toMatchObject({ status: "succeeded", wake: { notes: "look at CI", attempt: 1 } });
      expect(task.marks()).toBe("notes: \nnotes: look at CI\n");
    },
  };
};

/** Has a node leave one of each kind of unfinished work, on tasks named `NAME-live` and so on. */
export async function leaveWork(site: Site, node: Node, name: string): Promise<Work> {
  const kinds = { live: liveRun, warm: warmAgent, checkout: keptCheckout, lease: stoppedLease, wake: scheduledWake };
  const leaving = Object.entries(kinds).map(([kind, leave]) => leave(bench(site, `${name}-${kind}`), node, site));
  return together(...(await Promise.all(leaving)));
}

export function together(...works: Work[]): Work {
  return {
    expectKept() {
      for (const work of works) work.expectKept();
    },
    carryOn: (post) => Promise.all(works.map((work) => work.carryOn(post))),
    async expectCarriedOn(node) {
      for (const work of works) await work.expectCarriedOn(node);
    },
  };
}
