import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { TranscriptEvent } from "../../src/index.ts";
import { transcriptLimits } from "../../src/limits.ts";
import { startKit } from "../support/kit.ts";
import { readAll } from "./reading.ts";

const secret = 'sk-"tok\\en"/é-12345';
const command = [process.execPath, join(import.meta.dirname, "replaying-agent.mjs")];

const text = (words: string) => ({ type: "text", text: words });
const say = (words: string, messageId?: string) => ({
  sessionUpdate: "agent_message_chunk",
  content: text(words),
  messageId,
});
const think = (words: string) => ({ sessionUpdate: "agent_thought_chunk", content: text(words) });
const call = (id: string, fields: object) => ({ sessionUpdate: "tool_call", toolCallId: id, ...fields });
const update = (id: string, fields: object) => ({ sessionUpdate: "tool_call_update", toolCallId: id, ...fields });
const printed = (words: string) => [{ type: "content", content: text(words) }];
const numbered = (count: number) => Array.from({ length: count }, (_, i) => `line ${i + 1}\n`).join("");

async function replay(updates: readonly unknown[]) {
  const { moorline } = await startKit({ secrets: () => secret });
  const acp = { prompt: JSON.stringify(updates), permissions: "allow" } as const;
  const { runId } = await moorline.runs.start({ taskId: "t", command, acp, secrets: ["KEY"] });
  return readAll(moorline, runId);
}

test("an agent's updates become typed events, and a log that a person can read", async () => {
  const diff = {
    path: "/a.txt",
    oldText: numbered(30),
    newText: numbered(30).replace("line 4\n", "four\n").replace("line 20\n", ""),
  };
  const { log, events } = await replay([
    { sessionUpdate: "available_commands_update", availableCommands: [{ name: "init", description: "Starts" }] },
    ...["The test", " fails.\nWhy", "?"].map(think),
    say("I will run", "m1"),
    say(" the tests", "m1"),
    say("Now.", "m2"),
    {
      sessionUpdate: "plan",
      entries: [
        { content: "Run", priority: "high", status: "in_progress" },
        { content: "Fix", priority: "low", status: "pending" },
      ],
    },
    call("call_1", { title: "Terminal", kind: "execute", status: "pending", rawInput: { cwd: "/work" } }),
    update("call_1", { title: "npm test", rawInput: { command: "npm test", cwd: "/work", call_id: "call_1" } }),
    update("call_1", { status: "in_progress", content: printed("line 1") }),
    update("call_1", { status: "failed", content: printed(`\`\`\`sh\n${numbered(20)}\`\`\``) }),
    call("call_2", { title: "Edit a.txt", kind: "edit", content: [{ type: "diff", ...diff }] }),
    update("call_2", { status: "completed" }),
    update("call_2", { title: "Too late" }),
    call("call_3", {
      title: "monitor",
      status: "completed",
      rawOutput: { result: { content: [text('{"monitor":{"status":"set"}}')] } },
    }),
    { sessionUpdate: "usage_update", used: 1, size: 2 },
    say("Fixed."),
  ]);
  expect(log).toMatchInlineSnapshot(`
    "[thought] The test fails.
    [thought] Why?
    I will run the tests

    Now.
    [plan]
      [>] Run
      [ ] Fix
    [tool] npm test
      cwd: /work
    [failed] npm test
      | line 1
      | line 2
      | line 3
      | line 4
      | line 5
      | line 6
      | … 8 more lines
      | line 15
      | line 16
      | line 17
      | line 18
      | line 19
      | line 20
    [tool] Edit a.txt
    [done] Edit a.txt
      /a.txt
        line 2
        line 3
      - line 4
      + four
        line 5
        line 6
        …
        line 18
        line 19
      - line 20
        line 21
        line 22
    [tool] monitor
    [done] monitor
      | monitor.status: set
    Fixed."
  `);
  expect(events).toMatchObject([
    { type: "thought", text: "The test fails.\nWhy?", at: expect.stringMatching(/^\d{4}-.*Z$/) },
    { type: "message", text: "I will run the tests\n\nNow." },
    {
      type: "plan",
      steps: [
        { text: "Run", status: "in_progress" },
        { text: "Fix", status: "pending" },
      ],
    },
    {
      type: "tool_call",
      id: "call_1",
      title: "npm test",
      tool: "execute",
      status: "in_progress",
      input: { cwd: "/work" },
    },
    { id: "call_1", title: "npm test", status: "failed", output: expect.stringContaining(numbered(20)) },
    { id: "call_2", status: "in_progress" },
    { id: "call_2", tool: "edit", status: "completed", diff: [diff] },
    { id: "call_3", tool: "other", status: "in_progress" },
    { id: "call_3", status: "completed", output: '{"monitor":{"status":"set"}}' },
    { type: "message", text: "Fixed." },
  ]);
});

test("a secret is masked wherever an agent puts it, however it is split or escaped", async () => {
  const { log, events } = await replay([
    ...`think ${secret}.`.split("").map(think),
    say(`say ${secret.slice(0, 8)}`),
    call("between", { title: `curl ${secret}`, rawInput: { [secret]: [secret] } }),
    say(`${secret.slice(8)}.`),
    update("between", {
      status: "completed",
      rawOutput: { key: secret },
      content: [{ type: "diff", path: "/.env", newText: secret }],
    }),
    call("cut", { title: `${"x".repeat(transcriptLimits.titleCharsMax - 8)}${secret}` }),
    { sessionUpdate: "plan", entries: [{ content: secret, priority: "low", status: "pending" }] },
    `error ${JSON.stringify(secret)}\n`,
  ]);
  expect(log + JSON.stringify(events)).not.toMatch(/sk-|tok|12345/);
  for (const shown of ["think ***.", "***.\n", "curl ***", "+ ***", "key: ***", "[ ] ***", 'error "***"']) {
    expect(log).toContain(shown);
  }
});

test("a command's output that comes in a terminal's chunks is joined, and masked across them", async () => {
  const chunk = (data: string) => update("c", { _meta: { terminal_output_delta: { data, terminal_id: "c" } } });
  const { log } = await replay([
    call("c", {
      title: "env",
      kind: "execute",
      status: "in_progress",
      content: [{ type: "terminal", terminalId: "c" }],
    }),
    chunk(`A=1\nKEY=${secret.slice(0, 9)}`),
    chunk(`${secret.slice(9)}\n`),
    update("c", { status: "completed", rawOutput: { exit_code: 0 } }),
  ]);
  expect(log).toBe("[tool] env\n[done] env\n  | A=1\n  | KEY=***\n");
});

test("what is too long is cut and says so, and a large file's diff keeps its change", async () => {
  const oldText = numbered(20_000);
  const content = [
    { type: "diff", path: "/big", oldText, newText: oldText.replace("line 15000\n", "new\n") },
    ...printed(oldText),
  ];
  const rawInput = { path: "/big", content: oldText };
  const { log, events } = await replay([
    call("c", { title: "Big", status: "completed", content, rawInput }),
    say(oldText),
  ]);
  const ended = events[1] as Extract<TranscriptEvent, { type: "tool_call" }>;
  expect(ended).toMatchObject({
    truncated: true,
    input: { path: "/big" },
    diff: [{ newText: "line 14998\nline 14999\nnew\nline 15001\nline 15002" }],
  });
  expect(ended.output).toMatch(/^line 1\n[^]*\n…\n[^]*line 20000\n$/);
  expect(ended.output?.length).toBeLessThanOrEqual(transcriptLimits.textCharsMax);
  expect(log).toContain("  - line 15000\n  + new\n");
  expect(events[2]).toMatchObject({ type: "message", text: oldText });
});

test("a command's output is followed as it comes, masked, and read again from any cursor", async () => {
  const { moorline, options } = await startKit({ secrets: () => secret });
  const gate = join(options.dataDir, "gate");
  const script = `printf 'one %s' "$KEY" | head -c 18; until [ -e "$1" ]; do sleep 0.02; done
    printf 'one %s' "$KEY" | tail -c +19; printf ' sk-'`;
  const { runId } = await moorline.runs.start({
    taskId: "t",
    command: ["sh", "-c", script, "sh", gate],
    secrets: ["KEY"],
  });
  let cursor: string | undefined;
  for await (const { events, nextCursor } of moorline.runs.followTranscript({ runId })) {
    if (events.length === 0) continue;
    expect(events).toMatchObject([{ type: "output", stream: "stdout", text: "one " }]);
    cursor = nextCursor;
    break;
  }
  await writeFile(gate, "");
  expect((await readAll(moorline, runId)).log).toBe("one *** sk-");
  const rest = await moorline.runs.transcript({ runId, cursor });
  expect(rest.events.map((event) => "text" in event && event.text).join("")).toBe("*** sk-");
  const end = { events: [], cursor: rest.nextCursor, nextCursor: rest.nextCursor, ended: true };
  expect(await moorline.runs.transcript({ runId, cursor: rest.nextCursor })).toEqual(end);
  await expect(moorline.runs.append({ runId, events: [] })).rejects.toThrow("is managed");
});
