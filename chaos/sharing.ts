import type { Moorline } from "../src/index.ts";
import { crewTenant } from "./jobs.ts";
import type { Ledger } from "./ledger.ts";

export const limits = { running: 20, leases: 50 };
export const crewRunningMax = 4;

type Total = Awaited<ReturnType<Moorline["usage"]>>["total"];

export async function impose(moorline: Moorline, ledger: Ledger): Promise<void> {
  ledger.meter.limits = limits;
  await moorline.limits.set({ running: limits.running });
  await moorline.limits.set({ running: crewRunningMax }, crewTenant);
  await moorline.limits.set({ driver: "fake", leases: limits.leases });
  await moorline.pools.set({ poolId: "spares", driver: "fake", size: 5, maxAge: "5s" });
}

/**
 * Gives each figure as Moorline has counted it since `before`, and as the ledger has. Runs and tokens must agree exactly.
 * A sandbox's time may not, by as long as an answer about it was lost.
 */
export async function audit(moorline: Moorline, ledger: Ledger, before: Total): Promise<Record<string, number[]>> {
  const [{ total }, { used }] = [await moorline.usage(), ledger.meter];
  const seconds = ({ runningSeconds, stoppedSeconds }: Total | typeof used) => runningSeconds + stoppedSeconds;
  const figures = [
    ["runs", total.runs - before.runs, used.runs.size, 0],
    ["tokens", total.totalTokens - before.totalTokens, used.tokens, 0],
    ["sandboxSeconds", Math.round(seconds(total) - seconds(before)), Math.round(seconds(used)), 0.01],
  ] as const;
  for (const [name, ours, theirs, tolerance] of figures) {
    if (Math.abs(ours - theirs) > tolerance * theirs)
      ledger.accuse("miscounted", `usage has ${ours} ${name}, and the ledger ${theirs}`);
  }
  return Object.fromEntries(figures.map(([name, ours, theirs]) => [name, [ours, theirs]]));
}
