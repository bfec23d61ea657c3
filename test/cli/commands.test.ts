import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import type { Explanation } from "../../src/kinds/index.ts";
import { freshDatabase } from "../support/database.ts";
import { commit, git, makeProject, write } from "../support/git.ts";
import { eventually, expectRefusal, Shell } from "./program.ts";

const shell = new Shell({ DEPLOY_KEY: "hunter2" });
const at = "--data-dir 'my data'";
const json = <A = Record<string, unknown>>(words: string) => shell.json<A>(`${at} ${words}`);
const run = (words: string) => shell.run(`moorline ${at} ${words}`);
const text = (words: string) => shell.text(`moorline ${at} ${words}`);
const start = async (words: string) => (await json<{ runId: string }>(`run ${words}`)).runId;
const explainRun = (id: string) => json<Explanation<"run">>(`explain run ${id}`);

beforeAll(async () => {
  await shell.serve(`${at} --database-url '${await freshDatabase()}'`);
});
afterAll(() => shell.close());

test.concurrent("a task's next run finds the files of the last, until one destroys them", async () => {
  const first = await start("--task reuse --key k --wait -- sh -c 'echo kept > file'");
  expect(await json("run --task reuse --key k -- true")).toMatchObject({ runId: first, replayed: true });
  expect(await text("run --task reuse --wait -- cat file")).toBe("kept\n");
  const last = await start("--task other --after Destroy --wait -- true");
  await eventually(async () => expect((await explainRun(last)).leases).toMatchObject([{ resource: "destroyed" }]));
});

test.concurrent("run --wait follows a retry, and exits 1 with the cause", async () => {
  const { code, stdout, stderr } = await run("run --task failing --retries 1 --wait -- sh -c 'echo try; exit 3'");
  expect({ code, stdout }).toEqual({ code: 1, stdout: "try\ntry\n" });
  expect(stderr).toMatch(/tries again\nmoorline: run \w+ failed: it exited with 3; see [^\n]+\n$/);
});

test.concurrent("variables and secrets reach the command, and its escapes show as text", async () => {
  const command = `sh -c 'printf "\\033[31m$A $DEPLOY_KEY \${#DEPLOY_KEY}"'`;
  const runId = await start(`--task env --env A=b=c --env EMPTY= --secret DEPLOY_KEY --wait -- ${command}`);
  expect(await text(`logs ${runId}`)).toBe("\\x1b[31mb=c *** 7");
  expect(await json(`logs ${runId}`)).toEqual({ runId, text: "\x1b[31mb=c *** 7" });
  const events = [{ at: expect.any(String), type: "output", stream: "stdout", text: "\x1b[31mb=c *** 7" }];
  expect(await json(`transcript ${runId}`)).toEqual({ runId, events });
});

test.concurrent("transcript --follow prints an event to a line, until the run ends", async () => {
  const runId = await start("--task events -- sh -c 'echo one; sleep 1; echo two >&2'");
  const lines = (await text(`transcript ${runId} --follow`)).trimEnd().split("\n");
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([
    { stream: "stdout", text: "one\n" },
    { stream: "stderr", text: "two\n" },
  ]);
});

test.concurrent("a script in the caller's directory is found, and no other word is rewritten", async () => {
  write(shell.cwd, { "agent.sh": '#!/bin/sh\necho "$1"', "agent.js": "console.log(7)", "notes.txt": "" });
  chmodSync(join(shell.cwd, "agent.sh"), 0o755);
  expect(await run("run --task paths --wait -- ./agent.sh notes.txt")).toMatchObject({
    stdout: "notes.txt\n",
    stderr: expect.stringMatching(/agent.sh is passed as .*\n.*notes.txt is not the file in this directory/),
  });
  expect(await text("run --task paths --wait -- node agent.js")).toBe("7\n");
});

test.concurrent("a missing program, an unknown driver and a mistyped id start nothing", async () => {
  expectRefusal(await run("run --task never -- no-such-program"), 1, /"no-such-program" was not found/);
  expectRefusal(await run("run --task never -- ./no-such.sh"), 1, /"\.\/no-such.sh" was not found/);
  expectRefusal(await run("run --task never --driver dokcer -- true"), 1, /no driver dokcer; use local/);
  expectRefusal(await run("explain task never"), 1, /there is no task never; see moorline list tasks/);
});

test.concurrent("the commands that explain prints work as printed, in another tenant and over a URL", async () => {
  const { url, token } = shell.connection("my data");
  const task = "--task='-it is'";
  const runId = await start(`--tenant 'a b' ${task} -- sleep 600`);
  const remote = `MOORLINE_TOKEN=${token} moorline --url ${url}/ --tenant 'a b'`;
  const fixIn = (explained: string) => /^ {2}to end it +(.*)$/m.exec(explained)![1]!;

  await shell.text(fixIn(await text("--tenant 'a b' explain task -- '-it is'")));
  expect(await json("--tenant 'a b' explain task -- '-it is'")).toMatchObject({ ownerRunId: null });
  await shell.text(`MOORLINE_TOKEN=${token} ${fixIn(await shell.text(`${remote} explain run ${runId}`))}`);
  await shell.text(`${remote} logs ${runId} --follow`);
  expect(await shell.text(`${remote} list runs`)).toMatch(new RegExp(`${runId} +cancelled`));
  expectRefusal(await shell.run(`MOORLINE_TOKEN=wrong moorline status --url ${url}`), 1, /refused the token/);
});

test.concurrent("a kept checkout says what is at risk, and can be discarded and reopened", async () => {
  const { repository } = makeProject(join(shell.cwd, "project"));
  git(repository, "switch", "-qc", "release");
  commit(repository, { "job.sh": "echo KEY=1 > .env" });
  git(repository, "switch", "-q", "main");
  const repo = "--task kept --repo project/repository/";
  const runId = await start(`${repo} --base release --cooldown 0s --wait -- sh job.sh`);
  expect(await text(`run ${repo} --wait -- cat .env`)).toBe("KEY=1\n");
  const { workspaceId, workspacePath } = await explainRun(runId);
  await text("task kept --status done");

  expect(await text("gc --dry-run")).toMatch(new RegExp(`would keep workspace ${workspaceId}.*\n.*\\.env`));
  const discard = await eventually(async () => /"(moorline discard [^"]+)"/.exec(await text("status"))![1]!);
  await shell.text(discard);
  await eventually(async () => expect(await text(`explain workspace ${workspaceId}`)).toMatch(/: removed\n.*discard/s));
  expect(existsSync(workspacePath!)).toBe(false);
  expect(await json(`reopen ${workspaceId}`)).toMatchObject({ status: "restoring" });
});

test.concurrent("a monitor is set once for each key, and its notes reach the woken run unchanged", async () => {
  await start(`--task woken --wait -- sh -c 'printf %s "$MOORLINE_WAKE_NOTES"'`);
  const set = `monitor set --task woken --key k --notes '試 "$x"'`;
  expectRefusal(await run(`${set} --at 2099-01-01T09:00`), 2, /--at: .* has no offset/);
  expect(await json(`${set} --in '2 days'`)).toMatchObject({ monitor: { status: "scheduled" }, replayed: false });
  expect(await json(`${set} --in 48h`)).toMatchObject({ replayed: true });
  await text("monitor trigger --task woken");
  const woken = await eventually(async () => (await json<Explanation<"task">>("explain task woken")).runs[1]!.id);
  expect(await text(`logs ${woken} --follow`)).toBe('試 "$x"');
});

test.concurrent("a source is defined, edited and deleted", async () => {
  const { repository } = makeProject(join(shell.cwd, "other"));
  await text("source define app --repo other/repository --accept-pushed");
  await text("source edit app --cooldown 1.5h");
  expect(await json("explain source app")).toMatchObject({ repository, acceptPushed: true, cooldownMs: 5_400_000 });
  expect(await json("source delete app")).toEqual({ sourceId: "app", deleted: true });
});

test("drain and the stored settings hold work back, and status says so", async () => {
  await Promise.all([text("drain"), text("settings restoring on"), text("settings provider git off")]);
  expect(await text("status")).toMatch(/is drained.*\nA restore is declared/);
  const { repository } = makeProject();
  expectRefusal(await run(`run --task refused --repo ${repository} -- true`), 1, /provider git is disabled/);
  const waiting = shell.start(`moorline run --task held --wait ${at} -- echo through`);
  await eventually(() => expect(waiting.output.stderr).toMatch(/drained/));
  await Promise.all([text("resume"), text("settings restoring off")]);
  expect(await waiting.ended).toMatchObject({ code: 0, stdout: "through\n" });
});
