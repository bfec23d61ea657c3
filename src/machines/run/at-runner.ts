import { derivedId } from "../core/digest.ts";
import { lane } from "../core/lanes.ts";
import { driverNeeds } from "../lease/needs.ts";
import type { RunCalls, Site } from "./calls.ts";
import { sessionToContinue } from "./conversation.ts";
import { runnerNeeds, sandboxNeeds } from "./needs.ts";
import { RunContext } from "./protocol.ts";
import { LocalIdentity } from "./runner.ts";
import { Sandbox } from "./sandbox.ts";
import { savedDisposition, scopeOf } from "./settlement.ts";

export function sandboxOf({ spec, leases: [first], wasStopped = false }: RunContext): Sandbox {
  return {
    driver: spec.leases[0]?.driver ?? "",
    lease: first?.id ?? "",
    ref: "",
    generation: 0,
    ...first?.ready,
    wasStopped,
  };
}

/** Who can make a call about the run's runner, and where that is. */
function reachOf(context: RunContext, need: keyof typeof runnerNeeds): { lane: string; sandbox?: Sandbox } {
  if (!context.remote) return { lane: lane(runnerNeeds[need], context.host) };
  const sandbox = sandboxOf(context);
  return { lane: sandboxNeeds[need](sandbox.driver), sandbox };
}

export function atRunner(
  context: RunContext,
  need: keyof typeof runnerNeeds = "runner",
): RunCalls["setAside"]["params"] {
  return { ...reachOf(context, need), runner: context.runner };
}

export function atCheckout(context: RunContext): { lane: string; sandbox: Sandbox; workspace: string } {
  const sandbox = sandboxOf(context);
  return { lane: sandboxNeeds.checkout(sandbox.driver), sandbox, workspace: context.workspace?.id ?? "" };
}

/** A runner on a host needs a node there that can also launch its agent. */
export function atSpawn(context: RunContext): { lane: string; sandbox?: Sandbox } {
  const driver = context.spec.leases[0]?.driver;
  return context.remote || driver === undefined
    ? reachOf(context, "runner")
    : { lane: lane(driverNeeds.launch(driver), context.host) };
}

/** No run is held for a remote runner's processes: its sandbox is restarted instead, which ends them. */
export function holdOf({ remote, spec, hold }: RunContext, reason: string | null): string | null {
  return remote && spec.execution !== "hosted" ? hold : (reason ?? hold);
}

export function identityOf({ id, agent, task, turn, runner, leases }: RunContext): LocalIdentity {
  return { agent, task, run: id, turn, runner: runner?.id ?? derivedId("runner", id), lease: leases[0]?.id ?? "" };
}

/** A session passes only to the same agent and task, in the same workspace, with the same command and tools. */
export function mayTakeOver(context: RunContext): boolean {
  const { warm, agent, task, spec } = context;
  const sameWork = warm?.identity.agent === agent && warm.identity.task === task && warm.scope === scopeOf(context);
  // An agent whose checkout was rebuilt is still in the directory that is gone.
  const isMoved = context.checkoutRebuilt || context.checkout?.isNew === true;
  return spec.execution === "acp" && sameWork && !isMoved && warm.toolContract === spec.toolContract;
}

export function siteOf(context: RunContext): Site {
  const { spec, leases, workspace } = context;
  return {
    identity: identityOf(context),
    resource: { driver: spec.leases[0]?.driver ?? "", ref: "", generation: 0, ...leases[0]?.ready },
    cwd: workspace?.path ?? null,
  };
}

export function watchParams(context: RunContext): RunCalls["watch"]["params"] {
  const { session, spec, wake, stateLost, checkoutRebuilt } = context;
  const [terms] = spec.leases;
  return {
    ...atRunner(context, "watch"),
    session,
    wake,
    stateLost,
    checkoutRebuilt,
    continues: sessionToContinue(context),
    approval: context.approval ? { id: context.approval.id, answer: context.approval.answer } : undefined,
    ...siteOf(context),
    notes: context.setup ? undefined : context.notes,
    deadlineAt: deadlineAt(context),
    noProgressMs: spec.noProgressMs,
    warmMs: terms?.warmMs ?? null,
    keepWarm: savedDisposition(context) === "keep_running",
  };
}

export function deadlineAt({ startedAt, spec }: RunContext): number | null {
  return startedAt === null || spec.deadlineMs === null ? null : startedAt + spec.deadlineMs;
}
