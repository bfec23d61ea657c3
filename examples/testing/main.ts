// Tests a host's integration with node:test: first a story of its own on the kit, then the generated paths.
import assert from "node:assert/strict";
import { test } from "node:test";
import { createTestKit, fakeDriver, pathConformance } from "moorline/testing";

const ended: string[] = [];
const hooks = { onRunEnded: ({ runId }: { runId: string }) => void ended.push(runId) };

// With no databaseUrl, the kit starts a throwaway Postgres.
const kit = await createTestKit({ hooks });

await test("a sandbox is destroyed even though the provider fails at first", async () => {
  const { moorline, driver } = kit;
  const { runId } = await moorline.runs.start({
    taskId: "fix-login",
    leases: [{ driver: "fake" }],
    disposition: "destroy",
  });
  await kit.quiet();

  driver.faults.fail("destroy", "unavailable");
  await moorline.runs.complete({ runId, verdict: "done" });
  await kit.quiet();
  assert.deepEqual(ended, [runId]);
  assert.equal(driver.resources.size, 1);

  await kit.advance("30s");
  assert.equal(driver.resources.size, 0);
});

// Put your own driver, provider and hooks here.
const paths = pathConformance({
  driver: () => fakeDriver(),
  hooks,
  machines: ["lease"],
  databaseUrl: kit.options.databaseUrl,
});
for (const { name, run } of paths) await test(name, run);

await kit.close();
