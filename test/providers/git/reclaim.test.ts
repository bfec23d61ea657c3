import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { commit, git, makeProject, sh, write } from "../../support/git.ts";
import { sourceOf } from "../requests.ts";
import { failure, workspaceOf } from "./workspace.ts";

const listing = (path: string) => sh(path, "find . -name .git -prune -o -print | sort").split("\n");
const tag = "Signature: 8a477f597d28d172789f06886806bc55\n";

test("the disposable paths go, and nothing else changes", async () => {
  const project = makeProject();
  const { root, repository } = project;
  const workspace = await workspaceOf(project, { source: { ...sourceOf(repository), disposable: ["*.log", "*.tmp"] } });
  const { path } = workspace;
  write(root, { "shared/x.js": "kept" });
  write(path, { "a.txt": "edited", ".env": "KEY", "new.tmp": "not ignored", "dist/key": "k", "logs/a.log": "1234" });
  write(path, { "dist/cache/CACHEDIR.TAG": tag, "node_modules/x/i.js": "123456", "src/node_modules/own.js": "own" });
  sh(path, `git add -f src/node_modules; ln -s ${root}/shared node_modules/y; chmod 500 node_modules/x`);
  sh(path, `mkdir web; ln -s ${root}/shared web/node_modules`);
  const [before, inspection] = [listing(path), await workspace.inspect()];

  expect(await workspace.reclaim()).toEqual({ binding: workspace.binding, paths: 3, bytes: 4 + tag.length + 6 });
  expect(listing(path)).toEqual(before.filter((file) => !/^\.\/(node_modules|dist\/cache|logs\/a\.log)/.test(file)));
  expect(existsSync(join(root, "shared/x.js"))).toBe(true);
  expect(await workspace.inspect()).toEqual(inspection);
  expect(await workspace.reclaim()).toMatchObject({ paths: 0, bytes: 0 });
});

test.for([
  [
    "a clone with a commit",
    "git clone -q $ORIGIN node_modules/x; git -C node_modules/x commit -q --allow-empty -m Own",
  ],
  [
    "a clone with an edit, below a directory with nothing else",
    "git clone -q $ORIGIN a/node_modules/x; echo 1 >> a/node_modules/x/a.txt",
  ],
  ["a file that is not ignored", "echo '' > .gitignore; mkdir node_modules; touch node_modules/own.js"],
  [
    "a file that was only taken out of the index",
    "mkdir node_modules; touch node_modules/a; git add -f node_modules; git commit -qm Vendor; git rm -q --cached node_modules/a",
  ],
  [
    "a file that an inner repository tracks",
    "cd src; git init -q; mkdir node_modules; touch node_modules/a; git add -A",
  ],
])("a disposable path stays if it holds %s", async ([, script]) => {
  const project = makeProject();
  const workspace = await workspaceOf(project);
  sh(workspace.path, `ORIGIN=${project.origin}; ${script}`);
  const before = listing(workspace.path);
  expect(await workspace.reclaim()).toMatchObject({ paths: 0 });
  expect(listing(workspace.path)).toEqual(before);
});

test("a submodule's disposable paths go too", async () => {
  const project = makeProject();
  const workspace = await workspaceOf(project);
  git(workspace.path, "submodule", "add", project.origin, "lib");
  commit(workspace.path, { "lib/node_modules/i.js": "12", "lib/.env": "KEY" });
  expect(await workspace.reclaim()).toMatchObject({ paths: 1, bytes: 2 });
  expect(sh(workspace.path, "ls -d lib/.env lib/node_* 2>/dev/null || :")).toBe("lib/.env");
});

test("nothing goes while a process works there or a person has it locked, or at a late request", async () => {
  const workspace = await workspaceOf(makeProject());
  write(workspace.path, { "node_modules/i.js": "" });
  const child = spawn("cat", { cwd: join(workspace.path, "src") });
  onTestFinished(() => void child.kill());
  await once(child, "spawn");
  const busy = [{ code: "process", subject: `${child.pid} (cat)` }];
  expect(await workspace.reclaim()).toMatchObject({ paths: 0, risks: busy });
  child.stdin.end();
  await once(child, "exit");

  git(workspace.path, "worktree", "lock", ".");
  expect(await workspace.reclaim()).toMatchObject({ paths: 0, risks: [{ code: "locked" }] });
  git(workspace.path, "worktree", "unlock", ".");
  await workspace.reopen();
  await expect(workspace.reclaim()).rejects.toMatchObject(failure("context_changed"));
  expect(await workspace.reclaim({ generation: 2 })).toMatchObject({ paths: 1 });
});

test("nothing goes from the repository's own checkout", async () => {
  const project = makeProject();
  write(project.repository, { "node_modules/i.js": "" });
  const workspace = await workspaceOf(project, { strategy: "project_primary" });
  expect(await workspace.reclaim()).toMatchObject({ paths: 0, risks: [{ code: "primary_checkout" }] });
  expect(existsSync(join(project.repository, "node_modules/i.js"))).toBe(true);
});
