import type { Message } from "../../../machines/core/entity.ts";
import { to, toNew } from "../../../machines/core/protocols.ts";
import type { WarmAgent } from "../../../machines/lease/protocol.ts";
import type { RunEvent, RunSpec, Verdict } from "../../../machines/run/protocol.ts";
import { newRun } from "../../../machines/run/protocol.ts";
import { agent, host, runSpec } from "../samples.ts";
import type { World } from "../world.ts";
import { find } from "../world.ts";
import { facets } from "./scene.ts";
export const tell = (event: RunEvent): Message => to("run", "r", event);

export const open = (spec: Partial<RunSpec>, retryOf: string | null = null): Message =>
  toNew("run", newRun({ id: "r", task: "t", agent, key: null, spec: runSpec(spec), retryOf }), { type: "open" });

export const admit = tell({ type: "admit", mode: "standard", spent: 0, binding: null });

export const report = (verdict: Verdict): Message =>
  tell({ type: "report", digest: verdict, verdict, status: "succeeded", disposition: null });

export const firstLease = (world: World): string => find(world, "run", "r")?.context.leases[0]?.id ?? "l";

export const leaseReady =
  (warm: WarmAgent | null) =>
  (world: World): Message =>
    tell({ type: "lease.ready", lease: firstLease(world), ref: "box", host, generation: 1, warm });

export const source = { id: "app", branch: null, checkout: "node" } as const;

export const cancel = tell({ type: "cancel" });

export const retry = tell({ type: "retry" });

export const resolve = tell({ type: "resolve" });

export const retired = (withWorkspace: boolean): Message => tell({ type: "host.retired", withWorkspace });

export const hold = tell({ type: "hold", reason: "it may be alive" });

export const about = {
  kind: "run",
  id: "r",
  facets: facets("run", ({ result, runner, decision, exported, failure, outcome }, world) => [
    [result !== null, runner !== null, decision !== null, exported, failure !== null],
    [result?.verdict === "yielded", outcome?.status === "cancelled", find(world, "monitor", "t")?.state],
  ]),
} as const;
