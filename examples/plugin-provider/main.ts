// A workspace provider in a process of its own, which Moorline starts, watches and restarts.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { createMoorline, pluginProvider, startPostgres } from "moorline";

const repository = resolve(".moorline/example-repository");
const git = (...words: string[]) =>
  execFileSync("git", ["-c", "user.name=Example", "-c", "user.email=e@example.com", ...words]);
git("init", "--quiet", "--initial-branch=main", repository);
git("-C", repository, "commit", "--allow-empty", "--message=Begin");

const worker = [process.execPath, ...process.execArgv, join(import.meta.dirname, "worker.ts")];
const plugin = pluginProvider({ name: "worktrees", command: [...worker, resolve(".moorline/checkouts")] });

const postgres = await startPostgres({ directory: ".moorline/postgres" });
const moorline = await createMoorline({ databaseUrl: postgres.url, providers: [plugin] });
try {
  await moorline.sources.define({ sourceId: "app", provider: "worktrees", repository, cooldown: 0 });
  const { runId } = await moorline.runs.start({ taskId: randomUUID(), sourceId: "app" });
  const { workspaceId, workspacePath } = await moorline.waitFor({ kind: "run", id: runId, status: "running" });
  assert.ok(workspaceId && workspacePath && existsSync(join(workspacePath, ".git")));

  // The task is done and its checkout holds no work, so the plugin is asked to remove it.
  await moorline.runs.complete({ runId, verdict: "done" });
  await moorline.waitFor({ kind: "workspace", id: workspaceId, status: "removed" });
  assert.ok(!existsSync(workspacePath));
  console.log("The plugin made a checkout, and removed it");
} finally {
  await moorline.close();
  await postgres.stop();
}
