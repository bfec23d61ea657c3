import type { Resource } from "../lease/protocol.ts";
import type { EndStatus } from "../run/protocol.ts";
import type { Signal } from "../signal/protocol.ts";
import type { TaskStatus } from "../task/protocol.ts";

/** A monitor's call for its agent to look again. */
export interface Wake {
  readonly taskId: string;
  readonly agent: string | null;
  /** The same for every delivery of one wake. */
  readonly key: string;
  /** Start the woken run with this as its `key`. It differs when the wake is delivered again after that run was lost. */
  readonly startKey: string;
  readonly reason: "due" | "triggered" | "timed_out" | "attempts_spent" | "signalled";
  readonly notes: string;
  readonly attempt: number;
  /** All that have gathered, oldest first. The run with this `startKey` also finds them in `get_task_context`. */
  readonly signals: readonly Signal[];
}

/** Its signals are read as it is delivered. */
export type StoredWake = Omit<Wake, "signals">;

/** What each of the host's hooks is told. */
export interface Notices {
  onRunStarted: { readonly runId: string; readonly taskId: string; readonly agent: string };
  onRunEnded: { readonly runId: string; readonly taskId: string; readonly status: EndStatus };
  onTaskChanged: { readonly taskId: string; readonly status: TaskStatus; readonly revision: number };
  onLeaseSettled: { readonly leaseId: string; readonly runId: string; readonly resource: Resource };
  onWorkspaceRemoved: { readonly workspaceId: string; readonly sourceId: string };
  onWake: Wake;
  /** An agent waits for a person. `explain` has the request's input and diff. */
  onApproval: {
    readonly runId: string;
    readonly taskId: string;
    readonly approvalId: string;
    readonly title: string;
    readonly tool: string;
  };
  onEscalation: {
    readonly taskId: string;
    readonly reason: string;
    readonly notes: string;
    readonly recoveryTaskId: string | null;
  };
}
