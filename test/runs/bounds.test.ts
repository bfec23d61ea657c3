import { expect, onTestFinished, test, vi } from "vitest";
import { limits } from "../../src/limits.ts";
import { eventually } from "../supervisor/support.ts";
import { finished, inApp } from "../workspaces/checkout.ts";
import { refusal, scenario } from "./scenario.ts";

/** For a limit that would take minutes to reach. */
function lower(name: keyof typeof limits, value: number): void {
  const lowered = vi.spyOn(limits, name, "get").mockReturnValue(value as never);
  onTestFinished(() => lowered.mockRestore());
}

test("a task remembers the spent retries of only so many causes, and forgets the oldest", async () => {
  lower("causesPerTaskMax", 2);
  const s = await scenario();
  const isRetried = async (cause: string) => {
    await s.fail(await s.start({ cause, retries: 1 }));
    const retry = await s.owner();
    if (retry !== null) await s.cancel(retry);
    return retry !== null;
  };
  const retried = [];
  for (const cause of ["a", "b", "a", "c", "b", "a"]) retried.push(await isRetried(cause));
  expect(retried).toEqual([true, true, false, true, false, true]);
});

test("a task that has had too many workspaces lets go of its oldest, which is then cleaned up", async () => {
  lower("workspacesPerTaskMax", 2);
  const s = await scenario();
  const ids = [(await s.workspaceOf(await s.finish(inApp, { verdict: "needs_review" }))).id];
  for (const key of ["a", "b"]) {
    const { id: workspaceId } = await finished(s, { taskId: key });
    const { bindingRevision } = await s.task();
    await s.api.tasks.chooseWorkspace({ taskId: "t", workspaceId, bindingRevision, key });
    await s.finish(inApp, { verdict: "needs_review" });
    ids.push(workspaceId);
  }
  await s.advance("1 day");
  const workspaces = await Promise.all(ids.map(s.workspace));
  expect(workspaces.map(({ status }) => status)).toEqual(["removed", "ready", "ready"]);
});

test("a command that would reach too many entities is refused whole", async () => {
  const s = await scenario();
  for (let n = 0; n < 12; n++) await s.api.runs.start({ taskId: "t" });
  await s.kit.quiet();
  const before = await s.dump();
  lower("messagesPerStepMax", 10);
  expect(await refusal(s.api.tasks.update({ taskId: "t", status: "cancelled" }))).toMatch(/^limit_exceeded: .* 10 /);
  expect(await s.dump()).toBe(before);
});

test("a follower that falls too far behind is told to read afresh, in place of what it missed", async () => {
  lower("followBufferMax", 5);
  const s = await scenario();
  const [slow, quick] = [s.api.follow()[Symbol.asyncIterator](), s.api.follow()[Symbol.asyncIterator]()];
  onTestFinished(async () => {
    await Promise.all([slow.return?.(), quick.return?.()]);
  });
  const readUpTo = async (follower: typeof slow, id: string) => {
    const read: string[] = [];
    while (read.at(-1) !== id) {
      const { value } = await follower.next();
      read.push(value.type === "change" ? value.id : value.type);
    }
    return read;
  };
  await Promise.all([slow.next(), quick.next()]);
  for (let n = 1; n <= 20; n++) {
    await s.api.tasks.create({ taskId: `t${n}` });
    await readUpTo(quick, `t${n}`);
  }
  const read = await readUpTo(slow, "resync");
  await s.api.tasks.create({ taskId: "last" });
  expect([...read, ...(await readUpTo(slow, "last"))]).not.toContain("t10");
});

test("a long log is read a page at a time, and whole", async () => {
  const s = await scenario();
  const bytes = 2 * limits.logPageBytesMax + 1;
  const runId = await s.start({ command: ["sh", "-c", `yes | head -c ${bytes}`] });
  await eventually(async () => expect((await s.run(runId)).status).toBe("succeeded"));
  const pages: number[] = [];
  for (let offset = 0; offset < bytes; ) {
    const { text, nextOffset } = await s.api.runs.log({ runId, offset });
    pages.push(text.length);
    offset = nextOffset;
  }
  expect(pages).toEqual([limits.logPageBytesMax, limits.logPageBytesMax, 1]);
});
