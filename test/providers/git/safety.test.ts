import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { checkRepository, inspectWorktree } from "../../../src/providers/git/index.ts";
import { commit, git, makeProject, sh, squashMerge, write } from "../../support/git.ts";
import { sourceOf } from "../requests.ts";
import { workspaceOf } from "./workspace.ts";

afterEach(() => vi.unstubAllEnvs());

test.each(["path", "URL"])("no command planted in a repository given by %s is run", async (kind) => {
  const project = makeProject();
  const { root } = project;
  commit(project.repository, { ".gitattributes": "* filter=planted diff=planted merge=planted\n" });
  git(project.repository, "push", "origin", "main");
  const source = sourceOf(kind === "path" ? project.repository : `file://${project.origin}`);
  const workspace = await workspaceOf(project, { source, branch: "work" });
  commit(workspace.path, { "a.txt": "changed\n" });
  git(workspace.path, "push", "origin", "HEAD");
  squashMerge(project, "work");

  write(root, { planted: `#!/bin/sh\necho "$0 $*" >> "${root}/ran"\n` });
  sh(
    workspace.path,
    `chmod +x "${root}/planted"; hooks=$(git rev-parse --git-common-dir)/hooks; mkdir -p $hooks
     for hook in post-checkout post-index-change reference-transaction pre-auto-gc; do cp "${root}/planted" $hooks/$hook; done
     git config log.showSignature true
     for key in core.fsmonitor core.sshCommand core.alternateRefsCommand core.pager core.askPass credential.helper \\
       filter.planted.clean filter.planted.smudge diff.planted.textconv diff.external merge.planted.driver \\
       remote.origin.uploadpack gpg.program hook.planted.command; do git config $key "${root}/planted"; done
     for event in post-checkout post-index-change reference-transaction; do git config --add hook.planted.event $event; done`,
  );

  expect((await inspectWorktree(workspace.path)).reasons).toEqual([]);
  write(workspace.path, { "new.txt": "new\n", "node_modules/i.js": "" });
  expect((await workspace.diff()).patch).toMatch(/\+changed\n.*\+new\n/s);
  expect((await workspace.reclaim()).paths).toBe(1);
  sh(workspace.path, "rm new.txt");
  expect((await workspace.remove()).outcome).toBe("removed");
  await workspace.reopen();
  git(project.origin, "tag", "v1", "main");
  await workspaceOf(project, { source, workspace: "ws_2" });
  expect(sh(root, "cat ran 2>/dev/null || :")).toBe("");
});

test("a remote's URL is never read as an option or a command", async () => {
  const project = makeProject();
  const { path } = await workspaceOf(project);
  for (const url of [`--upload-pack=touch:${project.root}/ran`, `ext::touch ${project.root}/ran`]) {
    sh(path, `git config protocol.ext.allow always; git config -- remote.origin.url '${url}'`);
    expect((await inspectWorktree(path)).reasons).toMatchObject([{ code: "unknown" }]);
  }
  expect(existsSync(join(project.root, "ran"))).toBe(false);
});

test("git's variables in our environment are ignored", async () => {
  const project = makeProject();
  const { path } = await workspaceOf(project);
  write(path, { "a.txt": "edited\n" });
  vi.stubEnv("GIT_DIR", join(project.repository, ".git"));
  vi.stubEnv("GIT_WORK_TREE", project.repository);
  vi.stubEnv("GIT_INDEX_FILE", join(project.root, "index"));
  expect((await inspectWorktree(path)).reasons).toMatchObject([{ code: "dirty" }]);
  expect(existsSync(join(project.root, "index"))).toBe(false);
});

describe("inspectWorktree", () => {
  test("changes nothing, even when it has to fetch", async () => {
    const project = makeProject();
    const { path } = await workspaceOf(project, { branch: "work" });
    commit(path, { "c.txt": "work" });
    git(path, "push", "origin", "HEAD");
    squashMerge(project, "work");
    const state = () => sh(project.root, "find repository data -type f -exec cksum {} + | sort");
    const before = state();
    expect((await inspectWorktree(path)).safeToRemove).toBe(true);
    expect(state()).toBe(before);
  });

  test("says that the primary checkout stays, and refuses what is no worktree", async () => {
    const { root, repository, origin } = makeProject();
    expect((await inspectWorktree(repository)).reasons).toMatchObject([{ code: "primary_checkout" }]);
    for (const path of [root, origin, join(root, "missing"), join(repository, "src"), join(repository, "a.txt")]) {
      await expect(inspectWorktree(path)).rejects.toThrow(/^.* is not a git worktree.*$/);
    }
  });
});

describe("checkRepository", () => {
  test("gives an absolute path, or the URL as it is", async () => {
    const { repository, origin } = makeProject();
    expect(await checkRepository({ repository: `${relative(".", repository)}/`, branch: "fix/é" })).toBe(repository);
    for (const url of [
      origin,
      "https://example.com:8443/a.git",
      "git@example.com:a/b.git",
      "ssh://git@example.com:22/a",
    ]) {
      expect(await checkRepository({ repository: url })).toBe(url);
    }
  });

  test("refuses in one line, and never repeats a password", async () => {
    const { root, repository } = makeProject();
    for (const [settings, message] of [
      [{ repository: root }, /no git repository/],
      [{ repository: "" }, /no git repository/],
      [{ repository: "https://me:hunter2@example.com/a.git" }, /holds a password/],
      [{ repository: "me:hunter2@example.com:a.git" }, /holds a password/],
      [{ repository: "ext::sh -c true" }, /URL/],
      [{ repository: "-oProxyCommand=true:a" }, /URL/],
      [{ repository, branch: "a\nb" }, /branch name/],
      [{ repository, branch: "" }, /branch name/],
      [{ repository, branch: "@{-1}" }, /branch name/],
      [{ repository, baseRef: "--all" }, /base ref/],
    ] as const) {
      const outcome = await checkRepository(settings).catch((error: Error) => error.message);
      expect(outcome).toMatch(message);
      expect(outcome).not.toMatch(/hunter2|\n/);
    }
  });
});
