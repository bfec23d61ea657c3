import { setTimeout as sleep } from "node:timers/promises";
import type { DriverCall } from "../src/drivers/driver.ts";
import { type Driver, DriverError, type Provider, WorkspaceError } from "../src/index.ts";
import type { ProviderRequest } from "../src/providers/provider.ts";
import type { Ledger } from "./ledger.ts";
import type { Random } from "./random.ts";

/** A sandbox service and a workspace store that do as they are told, unreliably, and write it in the ledger. */
export interface FarSide {
  readonly driver: Driver;
  readonly provider: Provider;
  /** The share of calls that fail. */
  failureRate: number;
  readonly tally: { calls: number; failed: number; twins: number; reuses: number };
}

const driverFaults = ["refuse", "lose reply", "lose reply", "act late", "act late", "hang", "nonsense"] as const;

export function makeFarSide(ledger: Ledger, random: Random): FarSide {
  const tally = { calls: 0, failed: 0, twins: 0, reuses: 0 };
  const generations = new Map<string, number>();
  const acquired = new Map<string, string>();
  const receipts = new Map<string, unknown>();
  let made = 0;

  /** Notes a call's arrival. One that is late, or of an earlier generation, is to be refused. */
  const isStale = (key: string, { run, generation, deadline }: DriverCall | ProviderRequest) => {
    tally.calls++;
    ledger.saw("run", run);
    if (deadline < Date.now() || generation < (generations.get(key) ?? 0)) return true;
    generations.set(key, generation);
    return false;
  };
  const drawFault = <Fault>(faults: readonly Fault[]) => {
    if (!random.chance(far.failureRate)) return null;
    tally.failed++;
    return random.pick(faults);
  };

  const drive = async <A>(call: DriverCall & { ref?: string }, act: () => A): Promise<A> => {
    ledger.saw("lease", call.lease);
    if (isStale(`${call.lease}/${call.ref}`, call)) throw new DriverError("stale");
    const fault = drawFault(driverFaults);
    if (fault === "refuse") throw new DriverError(random.pick(["unavailable", "capacity"]));
    if (fault === "nonsense") return "perhaps" as A;
    if (fault === "act late") {
      // It has been let in, so only its deadline can stop it now.
      setTimeout(() => Date.now() < call.deadline && act(), random.between(0, call.deadline - Date.now())).unref();
      throw new Error("the connection broke");
    }
    const answer = act();
    if (fault === "lose reply") throw new Error("the reply was lost");
    await (fault === "hang" ? new Promise(() => {}) : sleep(random.between(0, 60)));
    return answer;
  };

  const driver: Driver = {
    name: "fake",
    acquire: (call) =>
      drive(call, () => {
        const earlier = acquired.get(call.lease);
        // Half of the time it does not recognise a repeat.
        if (earlier !== undefined && ledger.sandboxes.has(earlier) && random.chance(0.5)) return { ref: earlier };
        if (earlier !== undefined) tally.twins++;
        const ref = `sandbox-${++made}`;
        acquired.set(call.lease, ref);
        ledger.create(ref, call.labels);
        return { ref };
      }),
    inspect: async ({ ref }) => {
      const sandbox = ledger.sandboxes.get(ref);
      return sandbox === undefined ? "gone" : sandbox.running ? "running" : "stopped";
    },
    stop: (call) =>
      drive(call, () => {
        ledger.stop(call.ref);
        return ledger.sandboxes.has(call.ref) ? "stopped" : "gone";
      }),
    resume: (call) =>
      drive(call, () => {
        if (!ledger.sandboxes.has(call.ref)) return "gone";
        tally.reuses++;
        ledger.resume(call.ref);
        return "running";
      }),
    destroy: (call) =>
      drive(call, () => {
        const outcome = ledger.sandboxes.has(call.ref) ? "destroyed" : "gone";
        ledger.destroy(call.ref, call.run === null && call.operationId.includes(".twin."));
        return outcome;
      }),
    list: async ({ labels: wanted }) =>
      [...ledger.sandboxes]
        .filter(([, { labels }]) => Object.entries(wanted).every(([name, value]) => labels[name] === value))
        .map(([ref, { labels, createdAt }]) => ({ ref, labels, createdAt })),
  };

  /** A repeated operation gets its first answer, so an id that is used twice by mistake does harm. */
  const provide = async <A>(request: ProviderRequest, act: () => A): Promise<A> => {
    ledger.saw("workspace", request.workspace);
    if (isStale(request.workspace, request)) throw new WorkspaceError("context_changed");
    const fault = drawFault(["refuse", "lose reply"] as const);
    if (fault === "refuse") throw new WorkspaceError("runtime_unavailable");
    if (!receipts.has(request.operationId)) receipts.set(request.operationId, act());
    if (fault === "lose reply") throw new Error("the reply was lost");
    await sleep(random.between(0, 60));
    return receipts.get(request.operationId) as A;
  };

  const at = { head: "base", branch: "work" };
  const provider: Provider = {
    name: "fake",
    contract: {
      modes: ["isolated_workspace", "shared_workspace"],
      strategies: ["git_worktree"],
      finalize: true,
      pullRequestHints: false,
      ancestry: true,
      local: false,
    },
    prepare: (request) =>
      provide(request, () => {
        ledger.prepare(request.workspace);
        return { binding: `${request.workspace}.${request.generation}`, branch: at.branch, baseCommit: at.head };
      }),
    inspect: (request) =>
      provide(request, () => ({
        ...at,
        binding: request.binding,
        dirty: ledger.checkouts.get(request.workspace)?.unpushed === true,
        untracked: false,
        localOnlyData: false,
        mergedIntoBase: true,
        remotelyRecoverable: true,
      })),
    finalize: (request) =>
      provide(request, () => {
        ledger.exported(request.run);
        return { ...at, binding: request.binding };
      }),
    // It takes no last look, which would hide a wrong decision.
    remove: (request) =>
      provide(request, () => {
        ledger.remove(request.workspace);
        return { binding: request.binding, outcome: "removed" };
      }),
  };

  const far: FarSide = { driver, provider, tally, failureRate: 0 };
  return far;
}
