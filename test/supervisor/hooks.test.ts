import { expect, test, vi } from "vitest";
import { refusal, scenario } from "../runs/scenario.ts";
import { finished } from "../workspaces/checkout.ts";

test("a node that starts with fewer hooks drops none, and dropping one is a command", async () => {
  const s = await scenario({ hooks: { approveRemoval: () => false } });
  const { id } = await finished(s);
  await (await s.kit.startNode({ hooks: { onRunEnded() {} } })).close();
  await s.advance("1 day");
  expect(await s.workspace(id)).toMatchObject({ status: "closed", reason: expect.stringContaining("last check") });

  await s.restart({ hooks: { onRunEnded() {} } });
  await s.advance("1 day");
  await s.advance("1m");
  expect((await s.workspace(id)).wait?.reason).toMatch(/has the hook approveRemoval.*drop-hook approveRemoval/);
  expect(s.provider.checkouts.has(id)).toBe(true);

  await s.settled(s.api.settings.dropHook("approveRemoval"));
  expect(await s.workspace(id)).toMatchObject({ status: "removed" });
  expect(await refusal(s.api.settings.dropHook("approveRemoval"))).toMatch(/^not_found: /);
});

test("a writer that knows nothing of that, as the first release does not, drops none either", async () => {
  const s = await scenario({ hooks: { arbiter: () => null } });
  await s.sql(`update $schema.settings set value = '["onWake"]' where name = 'hooks'`);
  expect(await s.sql("select value from $schema.settings where name = 'hooks'")).toEqual([
    { value: ["arbiter", "onWake"] },
  ]);
});

test("onError is given each error as it was thrown, and where it came from", async () => {
  const onError = vi.fn(() => Promise.reject(new Error("it fails too")));
  const [ofDriver, ofProvider, ofHook] = [new Error("driver"), new Error("provider"), new Error("hook")];
  const s = await scenario({ hooks: { onError, onRunStarted: vi.fn().mockRejectedValueOnce(ofHook) } });
  s.driver.faults.fail("stop", ofDriver);
  s.provider.faults.fail("inspect", ofProvider);
  const { run, id } = await finished(s, { leases: [{ driver: "fake" }] });
  await s.advance("1 day");
  const tenant = "default";
  expect(onError.mock.calls).toEqual([
    [ofHook, { during: "the hook onRunStarted", tenant }],
    [ofDriver, { during: "driver fake: stop", tenant, id: (await s.leaseOf(run)).id }],
    [ofProvider, { during: "provider fake: inspect", tenant, id }],
  ]);
});

test("onError hears nothing of a provider's call that was withdrawn", async () => {
  const onError = vi.fn();
  const s = await scenario({ hooks: { onError } });
  const { id } = await finished(s);
  const inspect = vi.spyOn(s.provider, "inspect");
  const looking = s.provider.faults.pause("inspect");
  await s.advance("1 day");
  await looking.reached;
  await s.settled(s.api.reopen({ kind: "workspace", id }));
  const [, signal] = inspect.mock.calls[0]!;
  expect(signal.aborted).toBe(true);
  s.provider.checkouts.delete(id);
  looking.resume();
  await expect(inspect.mock.results[0]?.value).rejects.toMatchObject({ reason: "binding_mismatch" });
  expect(onError).not.toHaveBeenCalled();
});
