import { expect, test } from "vitest";
import { withEvents } from "../../src/dashboard/browser/output/turns.ts";
import type { TranscriptEntry } from "../../src/runner/transcript/events.ts";

const call = { type: "tool_call", id: "1", title: "npm test", tool: "execute" } as const;
const allowed = { type: "permission", title: "npm test", tool: "execute", decision: "allowed", by: "person" } as const;
const waiting = { type: "note", text: "Waiting for approval: npm test (execute)" } as const;
const plan = (status: "pending" | "completed") => ({ type: "plan", steps: [{ text: "Test", status }] }) as const;

const entries: readonly TranscriptEntry[] = [
  { type: "message", text: "I will " },
  { type: "message", text: "test." },
  plan("pending"),
  plan("completed"),
  { ...call, status: "in_progress", input: "npm test" },
  waiting,
  { ...allowed, toolCallId: "1" },
  { type: "output", stream: "stdout", text: "out" },
  { type: "output", stream: "stderr", text: "err" },
  { ...call, status: "completed", output: "3 passed" },
  waiting,
  { ...allowed, toolCallId: "unannounced" },
  { ...call, id: "begun before what was read", status: "failed" },
];
const events = entries.map((entry) => ({ ...entry, at: "2030-01-01T00:00:00.000Z" }));

test("a transcript gives the same turns wherever its pages are cut", () => {
  for (let cut = 0; cut <= events.length; cut++) {
    expect(withEvents(withEvents([], events.slice(0, cut)), events.slice(cut))).toMatchObject([
      { type: "message", text: "I will test." },
      plan("completed"),
      { ...call, status: "completed", input: "npm test", output: "3 passed", wasAsked: true, permission: allowed },
      { text: "out" },
      { text: "err" },
      allowed,
      { status: "failed" },
    ]);
  }
});
