import { derivedId } from "../core/digest.ts";
import { lane } from "../core/lanes.ts";
import { driverNeeds } from "../lease/needs.ts";
import type { RunCalls, Site } from "./calls.ts";
import { sessionToContinue } from "./conversation.ts";
import { runnerNeeds } from "./needs.ts";
import { RunContext } from "./protocol.ts";
import { LocalIdentity } from "./runner.ts";
import { savedDisposition, scopeOf } from "./settlement.ts";

export function atRunner({ host, runner }: RunContext): RunCalls["setAside"]["params"] {
  return { lane: lane(runnerNeeds.runner, host), runner };
}

export function spawnLane({ spec, host }: RunContext): string {
  const driver = spec.leases[0]?.driver;
  return lane(driver === undefined ? runnerNeeds.runner : driverNeeds.launch(driver), host);
}

export function identityOf({ id, agent, task, turn, runner, leases }: RunContext): LocalIdentity {
  return { agent, task, run: id, turn, runner: runner?.id ?? derivedId("runner", id), lease: leases[0]?.id ?? "" };
}

/** A session passes only to the same agent and task, in the same workspace, with the same command and tools. */
export function mayTakeOver(context: RunContext): boolean {
  const { warm, agent, task, spec } = context;
  const sameWork = warm?.identity.agent === agent && warm.identity.task === task && warm.scope === scopeOf(context);
  // An agent whose checkout was rebuilt is still in the directory that is gone.
  return spec.execution === "acp" && sameWork && !context.checkoutRebuilt && warm.toolContract === spec.toolContract;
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
  const { host, runner, session, spec, wake, stateLost, checkoutRebuilt } = context;
  const [terms] = spec.leases;
  return {
    lane: lane(runnerNeeds.watch, host),
    runner,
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
