import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { Explanation } from "../../src/index.ts";
import { freshDatabase } from "../support/database.ts";
import { git, makeProject, sh, squashMerge, write } from "../support/git.ts";
import { eventually, openShell } from "./program.ts";

const files = {
  "package.json": JSON.stringify({
    name: "app",
    scripts: { test: "node test.js", prepare: "node hooks.js" },
    dependencies: { greeting: "file:vendor/greeting" },
  }),
  "test.js": `process.loadEnvFile(); require("node:assert").equal(require("greeting"), process.env.GREETING);`,
  // As husky does it: the hooks' directory is made by the install, and ignores itself.
  "hooks.js": `require("node:child_process").execSync(\`mkdir -p .husky/_; echo '*' > .husky/_/.gitignore
    cp .husky/commit-msg .husky/_; chmod +x .husky/_/commit-msg; git config core.hooksPath .husky/_\`);`,
  ".husky/commit-msg": '#!/bin/sh\necho "Checked-by: hook" >> "$1"\n',
  ".env": "GREETING=hello\n",
};

test("three tasks work side by side in a Node project, and their checkouts go once they are squashed", async (context) => {
  const shell = openShell(context, { MOORLINE_DATABASE_URL: await freshDatabase() });
  write(shell.cwd, {
    gitconfig: '[user]\nname = Ada\nemail = ada@example.com\n[protocol "file"]\nallow = always\n',
    "greeting/package.json": '{"name": "greeting", "version": "1.0.0"}',
    "greeting/index.js": 'module.exports = "hello";',
  });
  shell.env.GIT_CONFIG_GLOBAL = join(shell.cwd, "gitconfig");
  sh(join(shell.cwd, "greeting"), "git init -q -b main; git add -A; git commit -qm Greet");
  const project = makeProject(shell.cwd);
  write(project.repository, files);
  sh(
    project.repository,
    `git submodule -q add ../greeting vendor/greeting; HOME=${shell.cwd} npm install --offline --silent --no-audit
     git add -A; git commit -qm Project; git push -q origin main`,
  );
  const inProject = (words: string) => shell.text(`-C repository/src moorline ${words}`);
  const supervisor = shell.start("-C repository moorline serve --port 0");
  await eventually(() => expect(supervisor.output.stdout).not.toBe(""));

  const tasks = ["fix-login", "add-search", "tidy"];
  const work = (task: string) =>
    `npm test && echo ${task} > ${task}.txt && git add -A && git commit -qm ${task} && git push -qu origin HEAD`;
  const flags = "--repo .. --copy .env --setup 'npm ci --offline --no-audit' --cooldown 0s --wait";
  await Promise.all(tasks.map((task) => inProject(`run --task ${task} ${flags} -- sh -c '${work(task)}'`)));

  for (const task of tasks) {
    const path = (await inProject(`path ${task}`)).trim();
    expect(git(path, "log", "-1", "--format=%B")).toContain("Checked-by: hook");
    expect(readFileSync(join(path, ".env"), "utf8")).toBe(files[".env"]);
    expect((await inProject(`diff ${task}`)).match(/^\+\+\+ .*/gm)).toEqual([`+++ b/${task}.txt`]);
    expect(await inProject(`logs ${task}`)).toContain("node test.js");

    squashMerge(project, `moorline/${task}`);
    await inProject(`task ${task} --status done`);
    const { workspaceId }: Explanation<"task"> = JSON.parse(await inProject(`--json explain task ${task}`));
    const workspace = await eventually(async () => {
      const found: Explanation<"workspace"> = JSON.parse(await inProject(`--json explain workspace ${workspaceId}`));
      expect(found.status === "removed" || found.wait?.stuck).toBe(true);
      return found;
    });
    expect(workspace, workspace.reason ?? "").toMatchObject({
      status: "removed",
      tasks: [task],
      branch: `moorline/${task}`,
    });
    expect(existsSync(path)).toBe(false);
  }
  expect(git(project.repository, "status", "--porcelain")).toBe("");
});

test("a local run has its user's agent, proxies and bundles, and what the configuration adds or withholds", async (context) => {
  const theirs = {
    SSH_AUTH_SOCK: "/made/up",
    https_proxy: "http://127.0.0.1:9",
    SSL_CERT_DIR: "/certs",
    XDG_CACHE_HOME: "/cache",
  };
  const shell = openShell(context, { MOORLINE_DATABASE_URL: await freshDatabase(), ...theirs, API_KEY: "made-up" });
  write(shell.cwd, {
    "moorline.config.ts": 'export default { runEnv: { CI: "1", TEAM: "a", XDG_CACHE_HOME: undefined } };',
  });
  await shell.serve();
  const printed = await shell.text("moorline run --task t --env TEAM=b --wait -- env");
  const seen = Object.fromEntries(printed.split("\n").map((line) => line.split("=")));
  expect({ XDG_CACHE_HOME: null, API_KEY: null, ...seen }).toMatchObject({
    ...theirs,
    XDG_CACHE_HOME: null,
    API_KEY: null,
    CI: "1",
    TEAM: "b",
  });
});
