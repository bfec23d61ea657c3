import type { Options } from "../../src/index.ts";
import { fakeProvider } from "../../src/testing/index.ts";
import { type Scenario, type Start, scenario } from "../runs/scenario.ts";

export const inApp = { sourceId: "app" } as const;

type Contract = Parameters<typeof fakeProvider>[1];

/** A scenario whose provider can do less than everything. */
export async function withContract(contract: Contract, options: Partial<Options> = {}): Promise<Scenario> {
  const provider = fakeProvider("fake", contract);
  return Object.assign(await scenario({ ...options, providers: [provider] }), { provider });
}

/** Restarts with the same provider, which now declares another contract. */
export function redeclare(s: Scenario, contract: Contract): Promise<unknown> {
  return s.restart({ providers: [{ ...s.provider, contract: { ...s.provider.contract, ...contract } }] });
}

/** A run whose task is now done, and the checkout that it left to cool down. */
export async function finished(s: Scenario, input: Start = {}) {
  const run = await s.finish({ ...inApp, ...input });
  const { id } = await s.workspaceOf(run);
  return { run, id, checkout: s.provider.checkouts.get(id)! };
}

/** The id of a workspace that has been used and removed. */
export async function removed(s: Scenario, input: Start = {}): Promise<string> {
  const { id } = await finished(s, input);
  await s.advance("1 day");
  return id;
}

export function enable(s: Scenario, enabled: boolean, forTenant?: string): Promise<void> {
  return s.settled(s.api.settings.setProviderEnabled({ provider: "fake", enabled, forTenant }));
}

/** A request less its deadline, which is all that may differ in a replay with no run. */
export function payload<Call extends { deadline: number }>(call: Call): Omit<Call, "deadline"> {
  const { deadline: _deadline, ...rest } = call;
  return rest;
}
