import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { eventually } from "../cli/program.ts";
import { agents } from "./agents.ts";
import { tokens } from "./model.ts";
import { Scene } from "./scene.ts";

const wentOn = { status: "succeeded", answer: "I was not allowed." };
const stopped = { status: "failed", reason: "permission_denied" };

/** Where the agents differ. docs/guides/agents.md says the same. */
const habits = {
  claude: { deniedEdit: wentOn, deniedCommand: wentOn, countsEveryCall: true },
  // It does not ask about a command, but runs it where it cannot write.
  codex: { deniedEdit: stopped, deniedCommand: wentOn, countsEveryCall: true },
  gemini: { deniedEdit: wentOn, deniedCommand: wentOn, countsEveryCall: true },
  opencode: { deniedEdit: stopped, deniedCommand: stopped, countsEveryCall: false },
};

describe.each(agents)("$name", (agent) => {
  const { deniedEdit, deniedCommand, countsEveryCall } = habits[agent.name];
  const scene = new Scene(agent);
  const { model } = scene;
  const edit = agent.write("note.txt", "hello\n");
  // No agent takes this for harmless, as some do `touch`.
  const line = `node -e 'fs.writeFileSync("made.txt", "")'`;

  beforeAll(() => scene.open());
  afterAll(() => scene.close());

  test("edits and runs a command under allow", async () => {
    model.script("Write a note", edit, (agent.unconfined ?? agent.shell)(line), "I wrote the note.");
    const run = await scene.ended(await scene.start("allow", "Write a note", { permissions: "allow" }));

    expect(run).toMatchObject({ status: "succeeded", answer: "I wrote the note." });
    expect(scene.file(run, "note.txt")).toBe("hello\n");
    expect(scene.file(run, "made.txt")).toBe("");
    const log = await scene.log(run.id);
    expect(log).toContain(line);
    expect(log).toContain("I wrote the note.");
  });

  test("can do neither under deny", async () => {
    model.script("Write a note", edit, "I was not allowed.");
    const editing = await scene.ended(await scene.start("deny", "Write a note", { permissions: "deny" }));
    expect(editing).toMatchObject({ ...deniedEdit, permissionsNote: null });
    expect(scene.file(editing, "note.txt")).toBeNull();

    model.script("Make a file", agent.shell(line), "I was not allowed.");
    const commanding = await scene.ended(await scene.start("deny", "Make a file", { permissions: "deny" }));
    expect(commanding).toMatchObject(deniedCommand);
    expect(scene.file(commanding, "made.txt")).toBeNull();
  });

  test("under ask, waits through a restart of the supervisor until it is approved", async () => {
    model.script("Write a note", edit, "I wrote the note.");
    const runId = await scene.start("ask", "Write a note", { permissions: "ask" });
    const { approval } = await eventually(async () => {
      const run = await scene.explain(runId);
      expect(run.approval ?? run.reason ?? run.answer).not.toBeNull();
      return run;
    });
    expect(approval).toMatchObject({
      tool: "edit",
      diff: [{ path: expect.stringMatching(/note\.txt$/), newText: "hello\n" }],
    });

    await scene.restartSupervisor();
    const waiting = await scene.explain(runId);
    expect(waiting).toMatchObject({ status: "running", approval });
    expect(scene.file(waiting, "note.txt")).toBeNull();
    expect(scene.processes("ask")).not.toEqual([]);

    await scene.host.runs.approve(runId);
    const run = await scene.ended(runId);
    expect(run).toMatchObject({ status: "succeeded", approval: null, answer: "I wrote the note." });
    expect(scene.file(run, "note.txt")).toBe("hello\n");
    // Had the turn begun again, the model would have been asked for the edit twice.
    expect(model.requests.filter(({ messages }) => !messages.some(({ role }) => role === "tool"))).toHaveLength(1);
  });

  test("yields to a monitor, is stopped, is woken by a signal, remembers and finishes", async () => {
    const { host } = scene;
    const monitor = { nextCheckAt: new Date(Date.now() + 3_600_000).toISOString(), notes: "Look at CI" };
    model.script(
      "Ship it",
      agent.moorline("set_task_monitor", { idempotencyKey: "ci", monitor }),
      agent.moorline("complete_run", { verdict: "yielded" }),
      "I am waiting for build 4711.",
    );
    const first = await scene.ended(await scene.start("ship", "Ship it"));
    expect(first).toMatchObject({ status: "succeeded", verdict: "yielded", answer: "I am waiting for build 4711." });
    await eventually(async () =>
      expect((await scene.explain(first.id)).leases).toMatchObject([{ resource: "stopped" }]),
    );
    expect(scene.processes("ship")).toEqual([]);

    model.script("CI is green", agent.moorline("complete_run", { verdict: "done" }), "It has shipped.");
    await host.signals.send({ taskId: "ship", key: "ci", text: "CI is green" });
    const woken = await eventually(async () => {
      const { runs } = await host.explain({ kind: "task", id: "ship" });
      expect(runs).toHaveLength(2);
      return runs.find(({ id }) => id !== first.id)!;
    });
    const second = await scene.ended(woken.id);

    expect(second).toMatchObject({ status: "succeeded", verdict: "done", answer: "It has shipped." });
    expect(second).toMatchObject({ session: first.session, sessionContinued: true, handedOverFrom: null });
    // Only the agent's own memory holds these words: they are in no prompt or note.
    expect(JSON.stringify(model.requests[0]?.messages)).toContain("I am waiting for build 4711.");
    const calls = countsEveryCall ? 2 : 1;
    expect(second.usage).toMatchObject({ inputTokens: calls * tokens.input, outputTokens: calls * tokens.output });
    expect(await host.explain({ kind: "task", id: "ship" })).toMatchObject({ status: "done" });
  });

  test("a missing key is login_required", async () => {
    model.script("Say hello", "Hello.");
    const run = await scene.ended(await scene.start("no-key", "Say hello", { secrets: [] }));
    expect(run).toMatchObject({ status: "failed", reason: "login_required" });
  });

  test("a rate limit is rate_limited", async () => {
    model.script("Say hello", 429);
    const run = await scene.ended(await scene.start("limited", "Say hello"));
    expect(run).toMatchObject({ status: "failed", reason: "rate_limited" });
  });
});
