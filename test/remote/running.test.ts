import { readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { tool } from "../../src/demo/scene.ts";
import { temporaryDirectory } from "../support/git.ts";
import { agent, eventually, reusable, shell, site } from "./site.ts";

/** Counts, and leaves a line in a file each time that it is started, until it is told to stop. */
const counting = shell(
  'echo started >> "$HOME/starts"; n=0; until [ -e "$HOME/stop" ]; do echo $((n += 1)); sleep 0.02; done',
);

function onlyShell(): string {
  const directory = temporaryDirectory();
  symlinkSync("/bin/sh", join(directory, "sh"));
  return directory;
}

function expectCounted(log: string): void {
  const lines = log.trimEnd().split("\n");
  expect(lines).toEqual(lines.map((_, index) => `${index + 1}`));
}

test("a command runs inside its sandbox, with its secrets masked, and leaves nothing on the node", async () => {
  const s = await site({}, { secrets: () => "made-up-key" });
  const run = await s.finish({ command: shell("pwd; echo $KEY"), secrets: ["KEY"], disposition: "destroy" });
  expect(run).toMatchObject({ status: "succeeded", exitCode: 0 });
  expect(await s.log(run.id)).toBe(`${(await s.sandboxOf(run.id)).home}\n***\n`);
  expect(await s.leaseRests(run.id)).toMatchObject({ resource: "destroyed" });
  expect(
    readdirSync(s.root, { recursive: true, encoding: "utf8" }).filter((path) => /^node-.*(runners|logs)/.test(path)),
  ).toEqual([]);
});

test("cut streams and replaced nodes lose no line and start nothing twice", async () => {
  const s = await site();
  const id = await s.start({ command: counting });
  const sandbox = await s.said(id, "\n3\n");
  for (const upset of ["cut", "replace", "cut", "replace"]) {
    if (upset === "cut") sandbox.cut();
    else await s.replaceNode();
    const { length } = await s.log(id);
    await eventually(async () => (await s.log(id)).length > length + 20);
  }
  const followed = Array.fromAsync(s.api.runs.followLog({ runId: id }), ({ text }) => text);
  writeFileSync(join(sandbox.home, "stop"), "");
  expect(await s.ended(id)).toMatchObject({ status: "succeeded" });
  expectCounted(await s.log(id));
  expect((await followed).join("")).toBe(await s.log(id));
  expect(
    await s.finish({ taskId: "other", command: ["cat", join(sandbox.home, "starts")] }).then(({ id }) => s.log(id)),
  ).toBe("started\n");
});

test("another node answers its approval, serves its tools, and hands its warm agent over", async () => {
  const s = await site();
  const ask = (prompt: string) =>
    s.start({ command: agent, acp: { prompt, permissions: "ask" }, leases: reusable, disposition: "keep_running" });
  const first = await ask(`pid\nedit a.txt text\n${tool("complete_run", { verdict: "needs_review" })}`);
  await eventually(async () => (await s.run(first)).approval);
  await s.replaceNode();
  await s.api.runs.approve(first);
  expect(await s.ended(first)).toMatchObject({ status: "succeeded", verdict: "needs_review" });
  await s.replaceNode();
  const second = await s.ended(await ask("pid"));
  expect(second).toMatchObject({ status: "succeeded", handedOverFrom: first });
  expect(await s.log(first)).toContain(`${second.answer}\n`);
});

test("another node cancels it, and keeps the end of its log", async () => {
  const s = await site();
  const id = await s.start({ command: shell("trap 'echo goodbye; exit' TERM; echo up; while :; do sleep 0.05; done") });
  const sandbox = await s.said(id, "up");
  await s.replaceNode();
  await s.api.runs.cancel(id);
  expect(await s.ended(id)).toMatchObject({ status: "cancelled", hold: null });
  expect(await s.log(id)).toContain("goodbye");
  await s.leaseRests(id);
  expect(sandbox.processes()).toEqual([]);
});

describe("a sandbox", () => {
  test("that is out of reach for a while is said to be, and its run goes on", async () => {
    const s = await site();
    const id = await s.start({ command: counting });
    const sandbox = await s.said(id, "\n3\n");
    sandbox.trouble("unreachable");
    await s.stuck(id, /cannot be reached/);
    expect(await s.run(id)).toMatchObject({ status: "running" });
    writeFileSync(join(sandbox.home, "stop"), "");
    sandbox.trouble(null);
    expect(await s.ended(id)).toMatchObject({ status: "succeeded", recovery: null });
    expectCounted(await s.log(id));
  });

  test("that vanishes fails its run, and a plain command is not run again", async () => {
    const s = await site();
    const id = await s.start({ command: counting, retries: 2 });
    await (await s.said(id, "\n3\n")).remove();
    expect(await s.ended(id)).toMatchObject({ status: "failed", reason: "sandbox_lost", hold: null });
    expect(await s.leaseRests(id)).toMatchObject({ resource: "destroyed" });
    expect(await s.api.explain({ kind: "task", id: "t" })).toMatchObject({ status: "blocked", runs: [{ id }] });
  });

  test("that is stopped behind our back is started again, and its agent resumes", async () => {
    const s = await site({ isolated: true });
    const gate = join(s.root, "gate");
    const id = await s.start({ command: agent, acp: { prompt: `say begun\nwait-for ${gate}\nhistory` } });
    const sandbox = await s.said(id, "begun");
    await eventually(async () => (await s.run(id)).session);
    await sandbox.stop();
    writeFileSync(gate, "");
    expect(await s.ended(id)).toMatchObject({ status: "succeeded", recovery: { kind: "resume_dead_runner" } });
    expect(await s.log(id)).toContain("turn 2:");
  });

  test.for(["garbage", "flood"] as const)("that sends %s is stopped, and other runs go on", async (trouble) => {
    const s = await site();
    const id = await s.start({ command: counting });
    const sandbox = await s.said(id, "\n3\n");
    sandbox.trouble(trouble);
    expect(await s.finish({ taskId: "other", command: ["true"] })).toMatchObject({ status: "succeeded" });
    expect(await s.ended(id)).toMatchObject({ status: "failed", reason: "sandbox_misbehaved", hold: null });
    expect(await s.leaseRests(id)).toMatchObject({ resource: "stopped" });
    expect(sandbox.processes()).toEqual([]);
    expect(await s.api.node.health()).toMatchObject({ status: "ok" });
  });

  test("with no Node is refused for good", async () => {
    const s = await site({ env: { PATH: onlyShell() } });
    const run = await s.finish({ command: ["true"], retries: 2 });
    expect(run).toMatchObject({
      status: "failed",
      reason: "node_missing",
      detail: expect.stringContaining("Node 20.9"),
    });
    expect((await s.api.explain({ kind: "task", id: "t" })).runs).toHaveLength(1);
  });

  test("whose disk fills still gives its run's result, and refuses the next with the cause", async () => {
    const s = await site({ diskBytes: 32 << 20 });
    const gate = join(s.root, "gate");
    const id = await s.start({
      command: shell(`echo up; until [ -e ${gate} ]; do sleep 0.05; done; exit 7`),
      leases: reusable,
    });
    (await s.said(id, "up")).fillDisk();
    writeFileSync(gate, "");
    expect(await s.ended(id)).toMatchObject({ status: "failed", exitCode: 7 });
    expect(await s.finish({ command: ["true"], leases: reusable })).toMatchObject({
      status: "failed",
      reason: "disk_full",
    });
  });
});
