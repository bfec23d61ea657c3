// Ways to have a new checkout run a command that do not go through a filter's or a hook's own setting.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { commit, git, makeProject, type Project, sh } from "../../support/git.ts";
import { sourceOf } from "../requests.ts";
import { person, withPlainOperator } from "./operator.ts";
import { failure, workspaceOf } from "./workspace.ts";

withPlainOperator();

/** A project with a program `planted` beside it, which leaves a mark. */
function withPlanted() {
  const project = makeProject();
  const planted = join(project.root, "planted");
  sh(project.root, `printf '#!/bin/sh\\ntouch ${project.root}/ran\\n' > planted; chmod +x planted`);
  return { project, planted, hasRun: () => existsSync(join(project.root, "ran")) };
}

const second = (project: Project, more = {}) => workspaceOf(project, { workspace: "ws_2", ...more });

test.for([
  ["an alias", "git config alias.lfs"],
  ["an alias with a similar name", "git config help.autocorrect immediate; git config alias.lfss"],
])("%s does not stand in for git-lfs where that is not installed", async ([, set]) => {
  const { project, planted, hasRun } = withPlanted();
  const source = sourceOf(`file://${project.origin}`);
  const { path } = await workspaceOf(project, { source });
  sh(path, `${set} '!${planted}'; mkdir "$(git rev-parse --git-common-dir)/lfs"`);
  sh(project.root, 'mkdir bin; for name in git sleep touch; do ln -s "$(command -v $name)" bin; done');
  vi.stubEnv("PATH", join(project.root, "bin"));
  await second(project, { source });
  expect(hasRun()).toBe(false);
});

test("a partial clone's remote on this disk does not fetch with its own settings", async () => {
  const { project, planted, hasRun } = withPlanted();
  const { root, origin } = project;
  const partial = { ...project, repository: join(root, "partial") };
  const clone = `git clone -q --filter=blob:none -c uploadpack.allowFilter=true file://${origin}`;
  sh(root, `git -C ${origin} config uploadpack.allowFilter true; ${clone} partial`);
  const { path } = await workspaceOf(partial);
  commit(project.repository, { "c.txt": "new\n" });
  git(project.repository, "push", "origin", "main");
  sh(root, `${clone} --bare theirs.git; git -C theirs.git config remote.origin.uploadpack ${planted}`);
  git(path, "remote", "set-url", "origin", join(root, "theirs.git"));
  await expect(second(partial)).rejects.toThrow();
  expect(hasRun()).toBe(false);
});

/** The transfer agent that LFS picks for a remote on this disk. */
const agent = "lfs.customtransfer.lfs-standalone-file.path";

test.for([
  ["under a longer name", "filter_failed", `git config x.${agent} $PLANTED`],
  ["inside another setting's value", "filter_untrusted", `git config x.y "$(printf "z\\n${agent}=$PLANTED")"`],
  ["inside another setting's name", "filter_untrusted", `git config ${agent}=$PLANTED.x y; cp $PLANTED $PLANTED.x=`],
])("LFS runs no transfer agent that is set %s", async ([, reason, script]) => {
  const { project, planted, hasRun } = withPlanted();
  await person(
    project.repository,
    "git lfs install; git lfs track a.bin; echo whole > a.bin; git add -A; git commit -qm More; git push -q origin main",
  );
  const { path } = await workspaceOf(project);
  sh(path, `PLANTED=${planted}; ${script}; rm -r ${project.repository}/.git/lfs`);
  await expect(second(project)).rejects.toMatchObject(failure(reason!));
  expect(hasRun()).toBe(false);
});

test("a filter whose name is not UTF-8 is not run", async () => {
  const { project, planted, hasRun } = withPlanted();
  const { path } = await workspaceOf(project);
  sh(
    path,
    `name=$(printf '\\377'); git config filter.$name.smudge ${planted}; cd ${project.repository}/.git
     mkdir -p info; echo "* filter=$name" > info/attributes`,
  );
  const outcome = await second(project).then(
    () => "made",
    (error: unknown) => error,
  );
  expect([hasRun(), outcome]).toMatchObject([false, failure("filter_untrusted")]);
});

test("a filter that is set while the remote is being asked is not run", async () => {
  const { project, planted, hasRun } = withPlanted();
  const { repository } = project;
  commit(repository, { ".gitattributes": "* filter=late\n" });
  const plant = `git config --file ${repository}/.git/config filter.late.smudge ${planted}`;
  await workspaceOf(project);
  await person(repository, `git config --global remote.origin.uploadpack '${plant}; git-upload-pack'`);
  const { notes } = await second(project);
  expect(hasRun()).toBe(false);
  expect(notes).toContainEqual(expect.stringContaining("late could be an agent's"));
});

test("a relative directory on the PATH does not lead into a checkout", async () => {
  const { project, planted, hasRun } = withPlanted();
  const workspace = await workspaceOf(project);
  sh(workspace.path, `mkdir tools; cp ${planted} tools/git`);
  vi.stubEnv("PATH", `tools:${process.env.PATH}`);
  const { risks } = await workspace.inspect();
  expect([hasRun(), risks]).toEqual([false, [{ code: "untracked", subject: "tools/git" }]]);
});
