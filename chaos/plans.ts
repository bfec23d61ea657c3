import type { Random } from "./random.ts";

const hour = 3_600_000;

export interface LeasePlan {
  readonly driver: "fake";
  readonly policy: "ephemeral" | "retain_on_failure" | "reuse_by_workspace" | "reuse_by_environment";
  readonly environment: string;
  readonly keepWarm: number;
  readonly keepStopped: number;
}

export interface RunPlan {
  readonly leases: readonly LeasePlan[];
  readonly disposition: "keep_running" | "stop_and_retain" | "destroy";
  /** `abandon` cancels it before its agent has begun. */
  readonly ending: "succeed" | "report failure" | "fail" | "cancel" | "abandon" | "yield";
  readonly workMs: number;
  readonly priority: number;
  /** It leaves work in its checkout that has not been pushed. */
  readonly unpushed: boolean;
}

/** What the host will do with one task. */
export interface TaskPlan {
  readonly id: string;
  /** A `race` starts its runs at once, and a `sleep` only waits for a distant monitor. */
  readonly shape: "sequence" | "race" | "yield" | "sleep" | "roll back";
  readonly sourceId: string | undefined;
  readonly runs: readonly RunPlan[];
  readonly wakeInMs: number;
  /** It uses nothing that the release lacks. */
  readonly isPlain?: boolean;
}

export const sources = [
  { sourceId: "eager", mode: "isolated_workspace", cooldown: 0 },
  { sourceId: "patient", mode: "isolated_workspace", cooldown: 1000 },
  { sourceId: "shared", mode: "shared_workspace", cooldown: 0 },
] as const;

const policies = ["ephemeral", "retain_on_failure", "reuse_by_workspace", "reuse_by_environment"] as const;

function planLease(random: Random): LeasePlan {
  const pool = random.between(0, 7);
  // A reused lease keeps its first terms, so they go with the environment. Short ones make reuse race with expiry.
  const terms = { environment: `pool-${pool}`, keepWarm: 250 * (pool + 1), keepStopped: pool % 2 ? hour : 1000 };
  return { driver: "fake", policy: random.pick(policies), ...terms };
}

function planRun(random: Random, leases: readonly LeasePlan[]): RunPlan {
  const reusable = leases.some(({ policy }) => policy.startsWith("reuse_"));
  return {
    leases,
    disposition: random.pick(["destroy", "stop_and_retain", reusable ? "keep_running" : "destroy"]),
    ending: random.chance(0.75) ? "succeed" : random.pick(["report failure", "fail", "cancel", "abandon"]),
    workMs: random.between(0, 400),
    unpushed: random.chance(0.1),
    priority: random.chance(0.1) ? 1 : 0,
  };
}

export function planTask(id: string, random: Random): TaskPlan {
  const shape = random.pick([
    "sequence",
    "sequence",
    "sequence",
    "race",
    "race",
    "yield",
    "sleep",
    "roll back",
  ] as const);
  const leases = Array.from({ length: random.chance(0.2) ? 2 : 1 }, () => planLease(random));
  const count = { sequence: random.between(1, 2), race: random.between(2, 3), yield: 2, sleep: 0, "roll back": 1 };
  const runs = Array.from({ length: count[shape] }, () => planRun(random, leases));
  return {
    id,
    shape,
    sourceId: random.pick([undefined, undefined, "eager", "eager", "patient", "shared"]),
    runs: shape === "yield" ? runs.map((run, index) => ({ ...run, ending: index ? "succeed" : "yield" })) : runs,
    wakeInMs: shape === "sleep" ? random.between(hour, 240 * hour) : random.between(200, 3000),
  };
}

/** How many entities a plan is sure to make, whatever is reused. */
export function sizeOf({ shape, sourceId, runs }: TaskPlan): number {
  if (shape === "roll back") return 0;
  if (shape === "sleep") return 2;
  const used = runs.filter(({ ending }) => ending !== "abandon");
  const leases = used.flatMap((run) => run.leases).filter(({ policy }) => !policy.startsWith("reuse_"));
  const ownWorkspace = used.length > 0 && sourceId !== undefined && sourceId !== "shared";
  return 1 + runs.length + leases.length + Number(ownWorkspace) + Number(shape === "yield");
}

/** How long each of a run's sandboxes must be kept after it. */
export function keepingOf({ leases, disposition, ending }: RunPlan): number[] {
  return leases.map(({ policy, keepStopped }) => {
    const succeeded = ending === "succeed" || ending === "yield";
    const decides = succeeded || (ending === "report failure" && policy !== "retain_on_failure");
    return decides && disposition === "destroy" ? 0 : keepStopped;
  });
}
