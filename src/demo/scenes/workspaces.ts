import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Scene } from "../scene.ts";

const author = { GIT_AUTHOR_NAME: "Demo", GIT_AUTHOR_EMAIL: "demo@example.com" };
const env = { ...author, GIT_COMMITTER_NAME: "Demo", GIT_COMMITTER_EMAIL: "demo@example.com" };

const makeProject = `
  git init -q -b main forge; cd forge
  printf '.env\\nnode_modules\\n' > .gitignore; git add .; git commit -qm Start
  git clone -q . ../project`;
const squashMerge = "cd forge; git merge -q --squash squashed; git commit -qm Squashed; git branch -qD squashed";
const commit = (file: string) => `echo work > ${file}; git add .; git commit -qm "Add ${file}"`;

/** `precious` is the file that must survive. Without one, the checkout must go. */
const tasks = [
  { taskId: "squashed", work: `${commit("a")}; ${commit("b")}; git push -q origin HEAD`, what: "was squash-merged" },
  { taskId: "unpushed", work: commit("c"), what: "has a commit that was never pushed", precious: "c" },
  { taskId: "secret", work: "echo KEY=1 > .env", what: "has only an ignored .env", precious: ".env" },
  { taskId: "modules", work: "mkdir node_modules; echo 1 > node_modules/x", what: "has only node_modules" },
];

export const workspaces: Scene = {
  title: "Checkouts are removed, unless they hold the only copy of something",
  async play(installation, { say, check }) {
    const { root, client } = installation;
    const sh = (script: string) =>
      promisify(execFile)("sh", ["-ec", script], { cwd: root, env: { ...env, PATH: process.env.PATH, HOME: root } });
    await sh(makeProject);
    await client.post("sources/define", { sourceId: "project", repository: join(root, "project"), cooldown: 0 });

    const worked = await Promise.all(
      tasks.map(async (task) => {
        const { taskId, work } = task;
        const place = { sourceId: "project", branch: taskId, disposition: "destroy" } as const;
        const { run } = await installation.settled(
          await installation.start({ taskId, command: ["sh", "-ec", work], env, ...place }),
        );
        return { ...task, run };
      }),
    );
    await sh(squashMerge);
    for (const { taskId } of tasks) await client.post("tasks/update", { taskId, status: "done" });
    say("Four tasks have each worked in a git worktree, and are marked done.");

    for (const { taskId, what, precious, run } of worked) {
      const decided = await installation.when("workspace", String(run.workspaceId), ({ wait }) => wait?.stuck ?? true);
      const removed = decided.status === "removed";
      const onDisk = existsSync(join(String(run.workspacePath), precious ?? ""));
      const right = precious === undefined ? removed && !onDisk : !removed && onDisk;
      check(`${removed ? "remove" : "keep  "}  ${taskId} ${what}`, run.status === "succeeded" && right);
      say(`          ${decided.reason}`);
    }
  },
};
