import { expect, test } from "vitest";
import { startKit } from "../support/kit.ts";
import {
  callsOf,
  countFromRest,
  finish,
  lull,
  start,
  startProxiedKit,
  startRunning,
  untilReleased,
  untilRunning,
} from "./support.ts";

test("a drained node sends nothing for new wakes, and acts on them when it resumes", async () => {
  const { kit, proxy, client } = await startProxiedKit();
  await kit.moorline.node.drain();
  await countFromRest(kit, proxy);
  const runId = await start(client, "t");
  await lull();
  expect(proxy.statements).toEqual([]);
  expect(callsOf(kit)).toEqual([]);
  expect(await kit.moorline.node.health()).toMatchObject({ drained: true });

  await kit.moorline.node.resume();
  await untilRunning(client, runId);
});

test("a drained node stores the answer to a call in flight, and does not begin the next", async () => {
  const kit = await startKit();
  const acquire = kit.driver.faults.pause("acquire");
  const runId = await start(kit.moorline, "t");
  await acquire.reached;
  await kit.moorline.runs.cancel(runId);
  await kit.moorline.node.drain();
  acquire.resume();
  await kit.quiet();
  expect(callsOf(kit)).toEqual(["acquire"]);
  expect((await kit.moorline.status()).counts.lease).toEqual({ pending_cleanup: 1 });
});

test("while a restore is declared nothing is settled, by this node or a new one", async () => {
  const kit = await startKit();
  const ended = await startRunning(kit.moorline, "a");
  const late = await startRunning(kit.moorline, "b", { deadline: "1h" });
  await kit.moorline.settings.setRestoring(true);
  await finish(kit.moorline, ended);
  await kit.startNode();
  await kit.advance("2h");
  expect(callsOf(kit)).toEqual(["acquire", "acquire"]);
  expect(await kit.moorline.status()).toMatchObject({ restoring: true, counts: { run: { running: 1 } } });

  await kit.moorline.settings.setRestoring(false);
  await untilReleased(kit.moorline, ended.leaseId);
  expect(await kit.moorline.waitFor({ kind: "run", id: late.runId })).toMatchObject({ status: "timed_out" });
});

test("a node on a copy touches nothing outside until a stored setting allows it, which wakes it", async () => {
  const ended: unknown[] = [];
  const kit = await startKit({ hooks: { onRunEnded: (run) => ended.push(run) } });
  await kit.moorline.sources.define({ sourceId: "app", provider: "fake", repository: "app.git" });
  const inherited = await startRunning(kit.moorline, "a");
  const copy = await kit.restart({ copy: true });
  await finish(copy, inherited);
  const runId = await start(copy, "b", { sourceId: "app" });
  await kit.advance("1h");
  expect([callsOf(kit), kit.provider.calls, ended]).toEqual([["acquire"], [], []]);

  const client = await kit.startNode({ supervise: false });
  await client.settings.setCopiesMayAct(true);
  await untilReleased(client, inherited.leaseId);
  await untilRunning(client, runId);
});

test("a host with no supervisor reconciles once, and leaves out the kinds that it has delegated", async () => {
  const ended: string[] = [];
  const kit = await startKit({ supervise: false, hooks: { onRunEnded: ({ status }) => ended.push(status) } });
  const { moorline } = kit;
  await start(moorline, "t", { deadline: "1h" });
  await moorline.node.reconcile();
  await kit.advance("2h");
  expect((await moorline.status()).counts.run).toEqual({ running: 1 });

  await moorline.node.reconcile({ except: ["lease"] });
  expect([ended, callsOf(kit)]).toEqual([["timed_out"], ["acquire"]]);
  await moorline.node.reconcile();
  expect(callsOf(kit)).toEqual(["acquire", "stop"]);

  await start(moorline, "afterwards");
  await lull();
  expect(callsOf(kit)).toEqual(["acquire", "stop"]);
});
