import fc from "fast-check";
import { expect, test } from "vitest";
import { excessInMessage } from "../../src/json.ts";
import { limits } from "../../src/limits.ts";
import { startKit } from "../support/kit.ts";
import { bearer, operatorOf } from "./server.ts";

const nested = (depth: number) => "[".repeat(depth) + "]".repeat(depth);
const flat = (count: number) => `[${"[],".repeat(count - 1)}[]]`;
const refusedAs = (code: string, why: RegExp) => ({ code, message: expect.stringMatching(why) });

test.each([
  ["16 MB of open brackets", "[".repeat(16e6), /nested over 256 deep/],
  ["16 MB of nested objects", '{"a":'.repeat(3e6), /nested over 256 deep/],
  ["millions of empty arrays", `{"taskId":"t","input":${flat(5e6)}}`, /over 500000 values/],
  ["one vast object", `{${Array.from({ length: 60_000 }, (_, key) => `"k${key}":{"a":0}`).join()}}`, /over 50000 keys/],
  ["a nested spec", `{"taskId":"t","leases":[{"driver":"fake","spec":{"a":${nested(1e5)}}}]}`, /nested over/],
])("a body of %s is refused by the API and by MCP", async (_, body, why) => {
  const { moorline } = await startKit();
  const { runId } = await moorline.runs.start({ taskId: "running" });
  const { post } = operatorOf(moorline);
  const refused = { status: 413, body: { error: refusedAs("limit_exceeded", why) } };
  expect(await post("/api/runs/start", body)).toMatchObject(refused);
  expect(await post("/mcp", body, bearer(await moorline.tools.token(runId)))).toMatchObject(refused);
});

test("JSON at the limit of depth passes every door and comes back whole", async () => {
  const { moorline } = await startKit();
  const deepest: never = JSON.parse(nested(limits.jsonDepthMax)) as never;
  const { post } = operatorOf(moorline);
  const leases = [{ driver: "fake", spec: { deepest } }];
  const { runId } = (await post("/api/runs/start", { taskId: "t", input: deepest, leases })).body;
  await moorline.waitFor({ kind: "run", id: runId, status: "running" });
  expect(await post("/api/runs/complete", { runId, verdict: "done", output: deepest })).toMatchObject({ status: 200 });
  expect([await moorline.runs.input(runId), await moorline.runs.output(runId)]).toEqual([deepest, deepest]);
});

test.each([limits.jsonDepthMax + 1, 100_000])("the library refuses JSON that is nested %i deep", async (depth) => {
  const { runs, tools } = (await startKit()).moorline;
  const deep = JSON.parse(nested(depth));
  const { runId } = await runs.start({ taskId: "running" });
  await expect(runs.start({ taskId: "t", input: deep })).rejects.toMatchObject(
    refusedAs("limit_exceeded", /^input: is nested over 256 deep/),
  );
  await expect(runs.start({ taskId: "t", leases: [{ driver: "fake", spec: { deep } }] })).rejects.toMatchObject(
    refusedAs("invalid_input", /spec: is nested over 256 deep/),
  );
  await expect(runs.complete({ runId, verdict: "done", output: deep })).rejects.toMatchObject(
    refusedAs("limit_exceeded", /^output: is nested/),
  );
  await expect(tools.call({ runId, name: "complete_run", arguments: { verdict: deep } })).rejects.toMatchObject(
    refusedAs("invalid_input", /^verdict/),
  );
});

test("brackets, commas and quotes inside a string count for nothing, and hide nothing", () => {
  const tricky = fc.string({ unit: fc.constantFrom('"', "\\", "[".repeat(300), "]".repeat(300), ",") });
  fc.assert(
    fc.property(tricky, (text) => {
      expect(excessInMessage(JSON.stringify({ [text]: [text] }))).toBeNull();
      expect(excessInMessage(`[${JSON.stringify(text)},${nested(300)}]`)).toMatch(/nested/);
    }),
    { seed: 1 },
  );
  expect(excessInMessage(flat(limits.jsonValuesMax - 1))).toBeNull();
  expect(excessInMessage(flat(limits.jsonValuesMax))).toMatch(/values/);
});

test.each([
  ["NUL", "a\0b", "a\uFFFDb"],
  ["half an emoji", "cut 😀".slice(0, -1), "cut \uFFFD"],
  ["nothing", "", "no reason was given"],
  ["too much", `a${"😀".repeat(5000)}`, `a${"😀".repeat(limits.lineCharsMax - 1)}`],
])("a run is held and failed though the words hold %s", async (_, words, stored) => {
  const { moorline } = await startKit();
  const { runId } = await moorline.runs.start({ taskId: "t" });
  const explained = async () => JSON.stringify(await moorline.explain({ kind: "run", id: runId }));
  await moorline.runs.hold({ runId, reason: words });
  expect(await explained()).toContain(stored);
  await moorline.runs.resolve(runId);
  const { body } = await operatorOf(moorline).post("/api/runs/fail", { runId, detail: words });
  expect(body).toMatchObject({ status: "failed" });
  expect(await explained()).toContain(stored);
});

test("a result is stored though its text holds NUL and half an emoji", async () => {
  const { runs, tools } = (await startKit()).moorline;
  const summary = "a\0b \ud83d";
  const { runId } = await runs.start({ taskId: "t", input: summary });
  await tools.call({ runId, name: "complete_run", arguments: { verdict: "done", summary } });
  expect([await runs.input(runId), await runs.output(runId)]).toEqual([summary, { summary }]);
});
