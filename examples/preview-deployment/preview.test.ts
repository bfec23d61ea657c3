// Tests a kind of your own with node:test: stories on the kit, then the generated paths.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { type TestContext, test } from "node:test";
import { createTestKit, pathConformance } from "moorline/testing";
import { startHosting } from "./hosting.ts";
import { preview } from "./main.ts";

// This kit's throwaway Postgres serves every test.
const shared = await createTestKit({ supervise: false });
const { databaseUrl } = shared.options;

const input = { taskId: "fix-login", branch: "fix-login" };
const target = { kind: preview, id: "p" };

async function begin(t: TestContext, supervise = true) {
  const service = await startHosting();
  const kit = await createTestKit({ databaseUrl, kinds: [preview], supervise });
  t.after(() => kit.close().finally(service.close));
  await kit.moorline.tasks.create({ taskId: input.taskId });

  /** Holds back the answer to a deployment that has been made. Resolves to the function that lets it go. */
  const holdReply = () =>
    new Promise<() => void>((reached) => {
      service.beforeReply = () => new Promise((resume) => reached(() => resume()));
    }).finally(() => (service.beforeReply = async () => {}));
  return { service, kit, moorline: kit.moorline, holdReply };
}

await test("it is deployed once, and torn down when its task ends", async (t) => {
  const { service, moorline } = await begin(t);
  await moorline.create({ ...target, input });
  assert.equal((await moorline.create({ ...target, input })).unchanged, true);
  const { context } = await moorline.waitFor({ ...target, status: "live" });
  assert.equal(context.url, "https://fix-login-1.preview.example");
  assert.deepEqual([service.asked, service.sites.size], [1, 1]);

  await moorline.tasks.update({ taskId: input.taskId, status: "done" });
  await moorline.waitFor({ ...target, status: "removed" });
  assert.equal(service.sites.size, 0);
});

await test("it is torn down when its task ends during the deploy", async (t) => {
  const { service, moorline, holdReply } = await begin(t);
  const held = holdReply();
  await moorline.create({ ...target, input });
  const reply = await held;
  await moorline.tasks.update({ taskId: input.taskId, status: "cancelled" });
  assert.equal((await moorline.explain(target)).status, "deploying");

  reply();
  await moorline.waitFor({ ...target, status: "removed" });
  assert.deepEqual([service.made, service.sites.size], [1, 0]);
});

await test("it is torn down after a week", async (t) => {
  const { service, kit, moorline } = await begin(t);
  await moorline.create({ ...target, input });
  await kit.quiet();
  await kit.advance("6 days");
  assert.equal(service.sites.size, 1);
  await kit.advance("1 day");
  assert.deepEqual([(await moorline.explain(target)).status, service.sites.size], ["removed", 0]);
});

await test("it is made once when its node is killed in the middle of the call", async (t) => {
  const { service, kit, moorline, holdReply } = await begin(t, false);
  const held = holdReply();
  await moorline.create({ ...target, input });
  const node = fork(new URL("node.ts", import.meta.url), [databaseUrl, kit.options.schema, kit.options.dataDir]);
  const exited = once(node, "exit");
  await Promise.race([held, exited]);
  node.kill("SIGKILL");
  assert.deepEqual(await exited, [null, "SIGKILL"]);
  assert.equal((await moorline.explain(target)).status, "deploying");

  await kit.startNode({ supervise: true });
  const { context } = await moorline.waitFor({ ...target, status: "live" });
  assert.deepEqual([service.asked, service.made, context.url], [2, 1, "https://fix-login-1.preview.example"]);
});

const service = await startHosting();
const paths = pathConformance({
  kind: preview,
  input,
  events: [{ type: "redeploy", branch: "second-try" }],
  afterPath: ({ status, steps }) => {
    const deploys = steps.filter((step) => /^deploy (succeeds|takes effect)/.test(step)).length;
    assert.deepEqual([status, service.made, service.sites.size], ["removed", deploys, 0]);
    service.made = 0;
  },
  databaseUrl,
});
for (const { name, run } of paths) await test(name, run);
service.close();
await shared.close();
