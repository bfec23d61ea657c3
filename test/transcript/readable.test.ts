import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { inFile } from "../../src/runner/log.ts";
import { Arrears } from "../../src/runner/program/arrears.ts";
import { RunLog } from "../../src/runner/program/run-log.ts";
import type { Turn } from "../../src/runner/runners.ts";
import { transcriptPath } from "../../src/runner/transcript/file.ts";
import { Mask } from "../../src/runner/transcript/mask.ts";
import { readTranscript } from "../../src/runner/transcript/reading.ts";

function scratch() {
  const directory = mkdtempSync(join(tmpdir(), "moorline-log-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const path = join(directory, "a.log");
  return {
    open: (acp: Turn["acp"] = null) =>
      new RunLog(
        { logPath: path, acp, launch: { command: ["agent"], env: {}, cwd: "/work" } },
        new Arrears(),
        new Mask([]),
      ),
    text: () => readFileSync(path, "utf8"),
    events: async () => (await readTranscript(inFile(transcriptPath(path)), 0)).events,
  };
}

test("an agent's standard error is tagged, and waits for the end of its line, but not for long", async () => {
  const { open, text, events } = scratch();
  const log = open({ prompt: "Hi", permissions: "deny", session: null, keepWarm: false });
  log.output("stderr", Buffer.from("[session/create] sessionId=5dce phase=models\n"));
  log.add({ type: "message", text: "Hel" });
  log.output("stderr", Buffer.from("warning\n"));
  log.add({ type: "message", text: "lo.\n" });
  expect(text()).toBe("Hello.\n[stderr] warning\n");
  log.add({ type: "message", text: "And" });
  log.output("stderr", Buffer.from("stuck\n"));
  await expect.poll(text, { timeout: 30_000 }).toBe("Hello.\n[stderr] warning\nAnd\n[stderr] stuck\n");
  log.close();
  expect((await events())[0]).toMatchObject({ stream: "stderr", text: expect.stringContaining("sessionId=5dce") });
});

test("chunks become one event with whole characters, and a resumed run goes on from a new line", async () => {
  const { open, text, events } = scratch();
  const first = open();
  for (const byte of Buffer.from("é😀")) first.output("stdout", Buffer.of(byte));
  first.close();
  const second = open();
  second.add({ type: "resume", from: "interruption" });
  second.close();
  expect(text()).toMatch(/^é😀\n\[moorline] The run was interrupted[^\n]*\n$/);
  expect(await events()).toMatchObject([{ text: "é😀" }, { type: "resume" }]);
});

test("the log names files from the working directory, and the transcript in full", async () => {
  const { open, text, events } = scratch();
  const log = open();
  const call = { type: "tool_call", id: "1", title: "/work/a.txt", tool: "other", input: { cwd: "/work" } } as const;
  const diff = ["/work/a.txt", "/workshop/b.txt"].map((path) => ({ path, oldText: null, newText: "/work/c" }));
  log.add({ ...call, status: "in_progress" });
  log.add({ ...call, status: "completed", diff });
  log.close();
  expect(text()).toBe("[tool] a.txt\n[done] a.txt\n  a.txt (new)\n  + /work/c\n  /workshop/b.txt (new)\n  + /work/c\n");
  expect((await events())[1]).toMatchObject({ ...call, diff });
});
