import { expect, test } from "vitest";
import { fakeProvider } from "../../src/testing/index.ts";
import { callsOf, operations, scenario } from "../runs/scenario.ts";
import { enable, finished, payload, redeclare, withContract } from "./checkout.ts";

test("a stored removal is replayed with no hint, though its provider has since come to take them", async () => {
  const s = await withContract(
    { pullRequestHints: false },
    { hooks: { findMergedPullRequest: ({ branch, head }) => ({ number: 7, branch, headSha: head }) } },
  );
  const { id, checkout } = await finished(s);
  checkout.mergedIntoBase = false;
  s.provider.faults.loseReply("remove");
  await s.advance("1 day");
  expect(await s.workspace(id)).toMatchObject({ status: "removing", reason: expect.stringContaining("request 7") });
  const first = payload(s.provider.calls.at(-1)!);
  expect(first).not.toHaveProperty("pullRequest");

  s.provider.calls.length = 0;
  await redeclare(s, { pullRequestHints: true });
  await s.advance("30s");
  expect(s.provider.calls.map(payload)).toEqual([first]);
  expect(await s.workspace(id)).toMatchObject({ status: "removed" });
});

test.for([undefined, "default"])("a provider that is disabled (for tenant %s) holds up no other", async (tenant) => {
  const other = fakeProvider("other");
  const s = await scenario({ providers: [other], callsPerDriver: 1 });
  await s.api.sources.define({ sourceId: "docs", provider: "other", repository: "docs.git" });
  const waiting = [await finished(s, { taskId: "a" }), await finished(s, { taskId: "b" })];
  await enable(s, false, tenant);
  await s.advance("1 day");

  const { id } = await s.workspaceOf(await s.finish({ taskId: "c", sourceId: "docs" }));
  await s.advance("1 day");
  expect(await s.workspace(id)).toMatchObject({ status: "removed" });
  expect(operations(other)).toEqual(["prepare", "finalize", "inspect", "remove"]);
  expect(callsOf(s.provider, "inspect")).toEqual([]);

  await enable(s, true, tenant);
  for (const each of waiting) expect(await s.workspace(each.id)).toMatchObject({ status: "removed" });
});
