import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { devNull, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";

const env = {
  PATH: process.env.PATH,
  GIT_CONFIG_GLOBAL: devNull,
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_ALLOW_PROTOCOL: "file",
  GIT_EDITOR: "true",
  GIT_AUTHOR_NAME: "Test",
  GIT_AUTHOR_EMAIL: "test@example.com",
  GIT_COMMITTER_NAME: "Test",
  GIT_COMMITTER_EMAIL: "test@example.com",
};

/** Runs real git in `cwd`, with none of the machine's configuration. */
export function git(cwd: string, ...args: string[]): string {
  return execFileSync("git", args, { cwd, env, encoding: "utf8", stdio: "pipe" }).trim();
}

/** Runs a shell script in `cwd`, with the same git. It stops at the first command that fails. */
export function sh(cwd: string, script: string): string {
  return execFileSync("sh", ["-ec", script], { cwd, env, encoding: "utf8", stdio: "pipe" }).trim();
}

/** As `sh`, for tests that run side by side. */
export async function shAsync(cwd: string, script: string): Promise<void> {
  await promisify(execFile)("sh", ["-ec", script], { cwd, env });
}

/** Writes files, and the directories above them. */
export function write(directory: string, files: Readonly<Record<string, string>>): void {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), text);
  }
}

/** Writes and commits files, and gives the commit. */
export function commit(directory: string, files: Readonly<Record<string, string>>, message = "Change files"): string {
  write(directory, files);
  return sh(directory, `git add --all; git commit --quiet -m '${message}'; git rev-parse HEAD`);
}

/** A directory that is deleted when the current test ends. One that runs beside others passes its own hook. */
export function temporaryDirectory(whenFinished = onTestFinished): string {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "moorline-test-")));
  whenFinished(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

/** A repository and its bare remote, side by side under `root`. */
export interface Project {
  readonly root: string;
  readonly repository: string;
  readonly origin: string;
}

/** A project with one pushed commit on `main`, which ignores `.env`, `node_modules`, `dist` and logs. */
export function makeProject(root = temporaryDirectory()): Project {
  const repository = join(root, "repository");
  write(repository, { "a.txt": "one\n", "src/b.txt": "two\n", ".gitignore": ".env\nnode_modules\ndist/\n*.log\n" });
  sh(
    repository,
    `git init -q --template= -b main; git add --all; git commit -qm Start
     git clone -q --template= --bare . ../origin.git
     git remote add origin "${root}/origin.git"; git fetch -q origin`,
  );
  return { root, repository, origin: join(root, "origin.git") };
}

/** Squashes `branch` into `main` on the remote and deletes it there, as a forge would. No local ref changes. */
export function squashMerge({ root, origin }: Project, branch: string): void {
  sh(
    mkdtempSync(join(root, "forge-")),
    `git clone -q --template= "${origin}" .; git merge -q --squash "origin/${branch}"; git commit -qm Squash
     git push -q origin main ":${branch}"`,
  );
}
