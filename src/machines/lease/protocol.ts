import * as Schema from "effect/Schema";
import type { Nothing } from "../core/chart.ts";
import type { Meta } from "../core/states.ts";
import type { WriteOff } from "../core/write-off.ts";
import type { AwaitRoom, AwaitTurn, Spare } from "../limit/demand.ts";
import { LocalIdentity, Runner } from "../run/runner.ts";
import { DriverFailureReason } from "./failure.ts";

/** Who may use a resource after its run. */
export const Policy = Schema.Literals(["ephemeral", "reuse_by_environment", "reuse_by_workspace", "retain_on_failure"]);
/** Who may use a resource after its run. */
export type Policy = typeof Policy.Type;

/** What a run wants done with its leases. */
export const Disposition = Schema.Literals(["keep_running", "stop_and_retain", "destroy"]);
/** What a run wants done with its leases. */
export type Disposition = typeof Disposition.Type;

/** What is known of a lease's resource. */
export const Resource = Schema.Literals(["running", "stopped", "destroyed", "unknown"]);
/** What is known of a lease's resource. */
export type Resource = typeof Resource.Type;

/** The terms of a lease. A null duration means for ever. */
export const LeaseTerms = Schema.Struct({
  driver: Schema.String,
  policy: Policy,
  environment: Schema.String,
  spec: Schema.Record(Schema.String, Schema.Unknown),
  warmMs: Schema.NullOr(Schema.Finite),
  stoppedMs: Schema.NullOr(Schema.Finite),
});
export type LeaseTerms = typeof LeaseTerms.Type;

/** An agent left running in a resource, and what a later run must share with it to take it over. */
export const WarmAgent = Schema.Struct({
  runner: Runner,
  identity: LocalIdentity,
  session: Schema.String,
  scope: Schema.String,
  toolContract: Schema.String,
  host: Schema.NullOr(Schema.String),
});
export type WarmAgent = typeof WarmAgent.Type;

const Holder = Schema.Struct({
  run: Schema.String,
  agent: Schema.String,
  task: Schema.optionalKey(Schema.String),
  priority: Schema.optionalKey(Schema.Int),
});
export type Holder = typeof Holder.Type;

/** What a run's end means for its leases. */
export const Settlement = Schema.Struct({
  disposition: Disposition,
  outcome: Schema.Literals(["succeeded", "failed", "cancelled", "timed_out"]),
  /** The resource may hold the only copy of the run's work. */
  unexported: Schema.Boolean,
  exportFailed: Schema.Boolean,
  /** It was asked for by a run that never started. */
  unused: Schema.Boolean,
});
export type Settlement = typeof Settlement.Type;

/** Holds a pool's leases, which are no run's. */
export const nobody: Holder = { run: "", agent: "" };

/** How a lease is settled when no run has said. */
export const abandoned: Settlement = {
  disposition: "destroy",
  outcome: "cancelled",
  unexported: false,
  exportFailed: false,
  unused: true,
};

export const LeaseContext = Schema.Struct({
  id: Schema.String,
  /** The pool that it is made for. No run ever uses it: one that draws its resource has a lease of its own. */
  pool: Schema.optionalKey(Schema.String),
  /** It has been let through a line, to find out whether its driver has room. */
  isTrying: Schema.optionalKey(Schema.Boolean),
  terms: LeaseTerms,
  reuseKey: Schema.NullOr(Schema.String),
  workspacePath: Schema.NullOr(Schema.String),
  host: Schema.NullOr(Schema.String),
  /** Runs execute inside it, through its driver's `exec`. */
  remote: Schema.optionalKey(Schema.Literal(true)),
  ref: Schema.NullOr(Schema.String),
  resource: Resource,
  generation: Schema.Int,
  /** The run that has it, or had it last. */
  holder: Holder,
  /** A run that gets it once it has stopped. */
  heir: Schema.NullOr(Holder),
  settlement: Schema.NullOr(Settlement),
  /** An operator has given it up, which outranks whatever its run says. */
  discarded: Schema.Boolean,
  warm: Schema.NullOr(WarmAgent),
  /** The deadline of the last unanswered call, which may arrive at any time before it. */
  quietAt: Schema.NullOr(Schema.Finite),
  /** The same for a `resume` alone, which could undo a stop. */
  mayResumeUntil: Schema.optionalKey(Schema.NullOr(Schema.Finite)),
  /** Its present generation is for the same run as the last. */
  isRestart: Schema.optionalKey(Schema.Boolean),
  /** When the present warm or stopped spell ends. */
  keptUntil: Schema.NullOr(Schema.Finite),
  attempts: Schema.Int,
  waits: Schema.Int,
  failure: Schema.NullOr(DriverFailureReason),
});
export type LeaseContext = typeof LeaseContext.Type;

export function newLease(
  lease: Pick<LeaseContext, "id" | "terms" | "reuseKey" | "workspacePath" | "host" | "holder">,
): LeaseContext {
  return {
    ...lease,
    ref: null,
    resource: "unknown",
    generation: 1,
    heir: null,
    settlement: null,
    discarded: false,
    warm: null,
    quietAt: null,
    keptUntil: null,
    attempts: 0,
    waits: 0,
    failure: null,
  };
}

export type LeaseEvent =
  | { type: "open" }
  | { type: "register"; ref: string; lease: Pick<LeaseContext, "terms" | "reuseKey" | "host" | "holder"> }
  /** It begins with a resource that a pool has made. */
  | { type: "inherit"; spare: Spare }
  /** A spare's resource has passed to a run's lease. */
  | { type: "drawn" }
  /** It is idle, and a run waits for its permit. */
  | { type: "give_way" }
  | { type: "take"; holder: Holder; terms: LeaseTerms }
  | { type: "settle"; run: string; settlement: Settlement; warm: WarmAgent | null }
  /** Its run has been put on hold after all. A call that this cuts short may arrive until `quietAt`. */
  | { type: "hold"; run: string; quietAt: number }
  /** Its run wants it stopped and started again, which proves that nothing of before is left running. */
  | { type: "restart"; run: string; generation: number }
  /** The machine of its warm agent is gone, though the resource is not. */
  | { type: "agent.lost" }
  | { type: "retry" }
  | { type: "discard" }
  | WriteOff;

export type DriverParams = { lane: string; driver: string; generation: number } & Pick<Holder, "run" | "agent">;
export type ResourceParams = DriverParams & { ref: string };
/** `quietAt` is set when this or an earlier attempt went unanswered. */
type Unanswered = { quietAt: number | null };
type Running = Unanswered & { remote?: true | undefined };
type Failed = Unanswered & { reason: DriverFailureReason };

export type LeaseCalls = {
  awaitTurn: AwaitTurn;
  awaitRoom: AwaitRoom;
  acquire: {
    params: DriverParams & Pick<LeaseTerms, "spec"> & { workspacePath: string | null };
    results: { done: Running & { ref: string; host: string | null }; failed: Failed & { host: string | null } };
  };
  resume: { params: ResourceParams; results: { done: Running; gone: Nothing; failed: Failed } };
  stop: { params: ResourceParams; results: { done: Unanswered; gone: Nothing; failed: Failed } };
  destroy: { params: ResourceParams; results: { done: Nothing; failed: Failed } };
};

export type LeaseTag =
  | "ended"
  /** Another run may ask for its resource, if its terms allow. */
  | "on_offer"
  /** Its turn has not come, so no limit counts it. */
  | "unadmitted"
  /** A call to start it may be under way, whatever its run has said since. */
  | "starting"
  | "idle"
  | "leaving";

export const leaseStatuses = [
  "acquiring",
  "active",
  "pending_cleanup",
  "retained",
  "released",
  "expired",
  "failed",
] as const;
export type LeaseStatus = (typeof leaseStatuses)[number];
export type LeaseMeta = Meta<LeaseContext, LeaseTag, LeaseStatus>;

declare module "../core/protocols.ts" {
  interface Protocols {
    lease: { context: LeaseContext; event: LeaseEvent; calls: LeaseCalls; tag: LeaseTag; status: LeaseStatus };
  }
}
