import type { StoredWake } from "../../machines/errand/notices.ts";
import type { Agreement } from "../../machines/handover/agreement.ts";
import type { LeaseTerms, WarmAgent } from "../../machines/lease/protocol.ts";
import type { Schedule } from "../../machines/monitor/protocol.ts";
import type { RunSpec } from "../../machines/run/protocol.ts";
import type { Exit, Runner } from "../../machines/run/runner.ts";
import type { SourceSettings } from "../../machines/source/protocol.ts";
import { Setup } from "../../machines/source/protocol.ts";
import type { Inspection } from "../../machines/workspace/storage.ts";

export const minute = 60_000;
export const hour = 60 * minute;

/** When every generated path begins. */
export const dawn: number = Date.UTC(2026, 0, 1);
export const host = "model";
export const agent = "coder";
/** The agent whose calls a driver may have no room for. */
export const crowded = "crowded";
export const driverTimeoutMs: number = 2 * minute;
export const claimTtlMs: number = 10 * minute;

export function terms(policy: LeaseTerms["policy"]): LeaseTerms {
  return { driver: "fake", policy, environment: "default", spec: {}, warmMs: 10 * minute, stoppedMs: hour };
}

export const scarce: LeaseTerms = { ...terms("ephemeral"), spec: { size: "large" } };

export function runSpec(changes: Partial<RunSpec> = {}): RunSpec {
  return {
    execution: "hosted",
    toolContract: "tools",
    leases: [],
    source: null,
    mode: null,
    queueMs: 24 * hour,
    deadlineMs: null,
    heartbeatMs: null,
    noProgressMs: null,
    retries: 0,
    cause: "work",
    ...changes,
  };
}

export const settings: SourceSettings = {
  place: { provider: "fake", repository: "app.git", baseRef: null },
  rules: { disposable: [], cooldownMs: 2 * hour, acceptPushed: false },
  mode: "isolated_workspace",
  strategy: "git_worktree",
  description: null,
};

export function schedule(now: number, changes: Partial<Schedule> = {}): Schedule {
  return {
    nextCheckAt: now + hour,
    notes: "check CI",
    serviceName: null,
    externalRef: null,
    timeoutAt: null,
    maxAttempts: null,
    recoveryPolicy: "wake_owner",
    run: null,
    ...changes,
  };
}

export const merged: Inspection = {
  binding: "checkout",
  head: "base",
  branch: "work",
  dirty: false,
  untracked: false,
  localOnlyData: false,
  mergedIntoBase: true,
  remotelyRecoverable: true,
};

/** A runner on a machine that does not exist, so that nothing could ever signal it. */
export function runner(id: string): Runner {
  const process = { host, boot: "boot", pid: 1000, startedAt: "0" };
  return { id, directory: `runners/${id}`, process, program: { version: "1", digest: "program" } };
}

export const warmAgent: WarmAgent = {
  runner: runner("warm"),
  identity: { agent, task: "t", run: "earlier", turn: 1, runner: "warm", lease: "l" },
  session: "session",
  scope: "transient",
  toolContract: "tools",
  host,
};

export const agreement: Agreement = {
  from: { tenant: "default", ...warmAgent.identity },
  to: { tenant: "default", ...warmAgent.identity, run: "r", turn: 2 },
  session: "session",
  attachDigest: "attached",
  program: warmAgent.runner.program,
  credential: { expiresAt: dawn + 48 * hour, revocationEpoch: 0 },
};

export function exit(changes: Partial<Exit> = {}): Exit {
  return { reason: "exited", code: 0, signal: null, survivors: [], warm: false, ...changes };
}

export const wake: StoredWake = {
  taskId: "t",
  agent,
  key: "wake",
  startKey: "wake:1",
  reason: "due",
  notes: "check CI",
  attempt: 1,
};

export const setup: Setup = { command: "npm ci", timeoutMs: hour };
