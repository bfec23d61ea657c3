import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import type { Page } from "../../src/api/views.ts";
import { createMoorline, type Moorline } from "../../src/index.ts";
import type { Explanation } from "../../src/kinds/index.ts";
import { limits } from "../../src/limits.ts";
import { exampleAgent } from "../runner/rig.ts";
import { freshDatabase } from "../support/database.ts";
import { write } from "../support/git.ts";
import { eventually, expectRefusal, Shell } from "./program.ts";

const shell = new Shell();
/** A host beside the supervisor, for what the program has no command for. */
let host: Moorline;

beforeAll(async () => {
  const databaseUrl = await freshDatabase();
  await shell.serve(`--database-url '${databaseUrl}'`);
  host = await createMoorline({ databaseUrl, dataDir: join(shell.cwd, "host"), supervise: false });
});
afterAll(async () => {
  await host.close();
  await shell.close();
});

async function heldRun(taskId: string, tenant = "default"): Promise<string> {
  const { runId } = await host.runs.start({ taskId }, { tenant });
  await host.runs.hold({ runId, reason: "it may be alive" }, { tenant });
  return runId;
}

test("run --acp gives the agent its prompt and permissions, and the next run its session", async () => {
  const ask = (flags: string) =>
    `run --task acp --acp ${flags} --after keep_running --wait -- ${exampleAgent.join(" ")}`;
  expect(await shell.text(`moorline ${ask("--prompt ask-permission")}`)).toContain("permission denied\n");
  expect(await shell.text(`moorline ${ask("--prompt ask-permission --permissions allow")}`)).toContain(
    "permission allowed\n",
  );
  expect(await shell.text(`moorline ${ask("--prompt history --permissions allow")}`)).toBe(
    "turn 1: ask-permission\nturn 2: history\n",
  );
  expectRefusal(await shell.run(`moorline ${ask("")}`), 2, /--prompt/);
  expectRefusal(await shell.run("moorline run --task acp --prompt hello -- true"), 2, /--prompt needs --acp/);
});

test("under ask, run --wait prints a command that answers one request, and a signal and --continue go on from there", async () => {
  const run = (flags: string) => `run --task ask --acp ${flags} --wait -- ${exampleAgent.join(" ")}`;
  const waiting = shell.start(`moorline ${run("--permissions ask --prompt 'edit a\x1b[2J one\nedit b two'")}`);
  const offered = (title: string) =>
    eventually(() => waiting.output.stderr.split(`asks: ${title}`)[1]!.match(/: (moorline approve .*)/)![1]!);
  const approve = await offered("Edit a");
  expect(await shell.text(approve)).toBe("Approved: Edit a\\x1b[2J\n");
  const deny = (await offered("Edit b")).replace("approve", "deny");
  expectRefusal(await shell.run(approve), 1, /not waiting for that approval/);
  expect(await shell.text(deny)).toBe("Denied: Edit b\n");
  const { code, stdout, stderr } = await waiting.ended;
  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringMatching(/edited a.*may not edit b/s) });
  expect(stderr).not.toContain("\x1b");

  expect(await shell.json("signal --task ask --key ci --text green")).toMatchObject({ replayed: false });
  expect(await shell.text(`moorline ${run("--continue --prompt history")}`)).toMatch(
    /^turn 2: A signal came for your task.*\nturn 3: history$/m,
  );
});

test("resolve lifts a hold, which frees the task", async () => {
  const runId = await heldRun("held");
  await host.runs.fail({ runId, detail: "boom" });
  expect(await shell.json("explain task held")).toMatchObject({ ownerRunId: runId });
  expect(await shell.text(`moorline resolve ${runId}`)).toContain(`Lifted the hold on run ${runId}`);
  expect((await shell.json<Explanation<"run">>(`explain run ${runId}`)).hold).toBeNull();
  expect(await shell.json("explain task held")).toMatchObject({ ownerRunId: null });
});

test("status says when more is stuck than it shows, and the list that it names has all of that and no more", async () => {
  await host.runs.start({ taskId: "healthy" }, { tenant: "many" });
  const held: string[] = [];
  for (let n = 0; n <= limits.stuckShownMax; n++) held.push(await heldRun(`t${n}`, "many"));
  const status = await shell.text("moorline status --tenant many");
  expect(status).toContain(`Needs attention (${limits.stuckShownMax}+)`);
  const list = /^For the rest: (.*)$/m.exec(status)![1]!.replace("KIND", "runs");
  const { items } = JSON.parse(await shell.text(`${list} --limit 500 --json`)) as Page;
  expect(items.map(({ id }) => id).sort()).toEqual(held.sort());
});

test("the command that status prints to end a restore works, though status was asked of one tenant", async () => {
  await shell.text("moorline settings restoring on");
  await shell.text(/When it is over: (.*)$/m.exec(await shell.text("moorline status --tenant one"))![1]!);
  expect(await shell.json("status")).toMatchObject({ restoring: false });
});

test("a wait shows its progress on a terminal, and clears it before the output, but shows none in a pipe", async () => {
  const wait = (task: string) => `moorline run --task ${task} --wait -- sh ${shell.cwd}/gated.sh`;
  write(shell.cwd, { "gated.sh": `until [ -e ${shell.cwd}/go ]; do sleep 0.1; done; echo through` });
  const piped = shell.start(wait("piped"));
  await eventually(() => shell.json("explain task piped"));
  const terminal = shell.start(`script --quiet --return --command '${wait("terminal")}' /dev/null`);
  const clear = "\r\x1b[K";
  await eventually(() => expect(terminal.output.stdout.split(`${clear}Waiting for run_`).length).toBeGreaterThan(2));
  write(shell.cwd, { go: "" });
  expect(await terminal.ended).toMatchObject({ code: 0, stdout: expect.stringContaining(`${clear}through`) });
  expect(await piped.ended).toMatchObject({ code: 0, stderr: expect.not.stringContaining("Waiting for") });
});
