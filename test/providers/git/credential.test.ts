import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { credentialVariables } from "../../../src/providers/git/credential.ts";
import { commit, git, makeProject, sh, write } from "../../support/git.ts";
import { sourceOf } from "../requests.ts";
import { openForge } from "./forge.ts";
import { person, withPlainOperator } from "./operator.ts";
import { failure, workspaceOf } from "./workspace.ts";

withPlainOperator();

const secret = "made-up-4711";
const credential = { username: "robot", password: `${secret} $HOME '%s"\\` };
const holding = (directory: string) => sh(directory, `grep -rl ${secret} . || :`);

async function served() {
  const project = makeProject();
  const forge = await openForge(project.root, credential);
  const url = `${forge.url}/origin.git`;
  return { project, forge, url, source: sourceOf(url) };
}

test("a credential serves the clone, LFS, a submodule, a push and an inspection, and is left nowhere", async () => {
  const { project, url, source } = await served();
  const { root, repository } = project;
  await person(
    repository,
    `git config --global credential.helper 'store --file ${root}/stored'; git lfs install
     git clone -q --bare . ../lib.git; git -c protocol.file.allow=always submodule -q add ../lib.git lib
     git lfs track '*.bin'; echo large > a.bin; git add -A; git commit -qm More; git push -q origin main`,
  );
  write(root, { "bin/git": `#!/bin/sh\necho "$*" >> ${root}/commands\nexec ${sh(root, "command -v git")} "$@"\n` });
  sh(root, "chmod +x bin/git");
  vi.stubEnv("PATH", `${root}/bin:${process.env.PATH}`);

  const workspace = await workspaceOf(project, { source, credential, task: "fix" });
  expect(sh(workspace.path, "cat a.bin lib/a.txt")).toBe("large\none");
  const work = "echo larger > b.bin; git add -A; git commit -qm Work; git push -q >&2; git rev-parse --abbrev-ref @{u}";
  expect(await person(workspace.path, work, credentialVariables(url, credential))).toBe("origin/moorline/fix");
  expect(sh(project.origin, "find lfs/objects -type f | wc -l")).toBe("2");
  expect(await workspace.inspect()).toMatchObject({ remotelyRecoverable: true, risks: [] });
  expect(readFileSync(join(root, "commands"), "utf8")).toContain("ls-remote");
  expect(holding(root)).toBe("");
});

test("a credential is for one request: with none or a wrong one, the clone is not served from", async () => {
  const { project, forge, source } = await served();
  await workspaceOf(project, { source, credential });
  const second = (more = {}) => workspaceOf(project, { source, workspace: "ws_2", ...more });
  await expect(second()).rejects.toMatchObject(failure("credential_unavailable"));
  for (const [password, reason] of [
    ["wrong", "login_refused"],
    ["two\nlines", "credential_unavailable"],
  ] as const) {
    await expect(second({ credential: { ...credential, password } })).rejects.toMatchObject(failure(reason));
  }
  forge.isDown = true;
  expect((await second({ credential })).notes).toEqual([expect.stringContaining("last known")]);
});

test("requests that overlap each send their own credential", async () => {
  const { project, forge, source } = await served();
  const other = await openForge(project.root, { username: "other", password: "theirs" });
  await Promise.all([
    workspaceOf(project, { source, credential }),
    workspaceOf(project, { source: sourceOf(`${other.url}/origin.git`), credential: other.login!, workspace: "ws_2" }),
  ]);
  expect([[...forge.passwords], [...other.passwords]]).toEqual([[credential.password], ["theirs"]]);
});

test("a submodule on another server is not sent the credential", async () => {
  const { project, source } = await served();
  const other = await openForge(project.root, credential);
  const head = git(project.repository, "rev-parse", "HEAD");
  sh(project.repository, `mkdir lib; git update-index --add --cacheinfo 160000,${head},lib`);
  commit(project.repository, { ".gitmodules": `[submodule "lib"]\npath = lib\nurl = ${other.url}/origin.git\n` });
  git(project.repository, "push", "origin", "main");
  await expect(workspaceOf(project, { source, credential })).rejects.toMatchObject(failure("submodule_failed"));
  expect([...other.passwords]).toEqual([]);
  other.login = null;
  expect(sh((await workspaceOf(project, { source, credential })).path, "cat lib/a.txt")).toBe("one");
});

test("the error log that git-lfs writes does not hold the credential", async () => {
  const { project, source } = await served();
  await person(
    project.repository,
    `git lfs install; git lfs track '*.bin'; echo large > a.bin; git add -A; git commit -qm More
     git push -q origin main; rm -r ../origin.git/lfs`,
  );
  await expect(workspaceOf(project, { source, credential })).rejects.toMatchObject(failure("filter_failed"));
  expect(sh(project.root, "cat data/clones/*/lfs/logs/*")).toContain("GIT_CONFIG_COUNT");
  expect(holding(project.root)).toBe("");
});

test("the variables add to those that configure git already, and there are none without an HTTP server", async () => {
  const { project, url } = await served();
  const given = { GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "my.key", GIT_CONFIG_VALUE_0: "kept" };
  const env = { ...given, ...credentialVariables(url, credential, given) };
  expect(await person(project.root, `git ls-remote ${url} > /dev/null; git config my.key`, env)).toBe("kept");
  for (const other of [project.repository, "git@forge.invalid:app.git"]) {
    expect(credentialVariables(other, credential)).toEqual({});
  }
});

test("a login that the operator set in the repository is used to fetch", async () => {
  const { project, forge, url } = await served();
  forge.login = { username: "me", password: secret };
  const latest = commit(project.repository, { "c.txt": "" });
  sh(project.repository, `git push -q origin main; git reset -q --hard HEAD^; git remote set-url origin ${url}`);
  git(project.repository, "config", "credential.helper", `!echo username=me; echo password=${secret}; :`);
  expect((await workspaceOf(project)).baseCommit).toBe(latest);
  expect(holding(join(project.root, "data"))).toBe("");
});
