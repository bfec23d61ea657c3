import { expect } from "vitest";
import { type Driver, labelKeys } from "../../../src/drivers/driver.ts";
import { startKit } from "../../support/kit.ts";
import { probeOf } from "./probe.ts";

/** Has `gc` sweep a driver that holds a leased resource, a running and a stopped orphan, and another database's. */
export async function expectOrphansSwept(driver: Driver): Promise<void> {
  const kit = await startKit({ drivers: [driver] });
  const { moorline } = kit;
  const listed = async (labels: Record<string, string>) => driver.list({ labels, signal: AbortSignal.timeout(60_000) });

  const { runId } = await moorline.runs.start({
    taskId: "t",
    leases: [{ driver: driver.name }],
    disposition: "destroy",
  });
  const [lease] = (await moorline.waitFor({ kind: "run", id: runId, status: "running" })).leases;
  const { labels } = (await listed({ [labelKeys.lease]: lease!.id }))[0]!;
  const ours = { [labelKeys.database]: labels[labelKeys.database]! };
  const remaining = async () => (await listed(ours)).map(({ ref }) => ref).sort();

  const probe = probeOf(driver);
  const acquire = (change: Record<string, string> = {}) => {
    const request = probe.request({ tenant: labels[labelKeys.tenant]! });
    return probe.acquire({ ...request, labels: { ...labels, [labelKeys.lease]: request.lease, ...change } });
  };
  const [running, stopped, foreign] = [
    await acquire(),
    await acquire(),
    await acquire({ [labelKeys.database]: "other" }),
  ];
  await driver.stop(stopped());
  const orphans = [running().ref, stopped().ref].sort();
  const all = [...orphans, lease!.ref!].sort();
  const sweep = async (dryRun: boolean) => {
    const collected = await moorline.gc({ dryRun });
    expect(collected.skipped).toEqual([]);
    expect(collected.orphans.map(({ ref }) => ref).sort()).toEqual(orphans);
    return collected.orphans.map(({ decision }) => decision);
  };

  expect([await sweep(false), await remaining()]).toEqual([["keep", "keep"], all]);
  await kit.advance("61 minutes");
  expect([await sweep(true), await remaining()]).toEqual([["destroy", "destroy"], all]);
  expect([await sweep(false), await remaining()]).toEqual([["destroy", "destroy"], [lease!.ref]]);
  expect(await driver.inspect(foreign())).toBe("running");

  await moorline.runs.complete({ runId, verdict: "done" });
  await kit.quiet();
  expect(await remaining()).toEqual([]);
}
