import type { Notices } from "./machines/errand/notices.ts";
import type { Verdict } from "./machines/run/protocol.ts";
import type { TaskStatus } from "./machines/task/protocol.ts";
import type { Inspection } from "./machines/workspace/storage.ts";
import type { GitCredential } from "./providers/provider.ts";

/** What comes with every call of a hook. */
export interface HookCall {
  readonly tenant: string;
  /** The same for every repeat of one delivery. */
  readonly deliveryId: string;
  readonly signal: AbortSignal;
}

/** Where an error came from. */
export interface ErrorOrigin {
  /** Such as `driver e2b: stop`, `provider git: prepare`, `the hook onWake` or `the scan`. */
  readonly during: string;
  readonly tenant?: string;
  /** The entity that it was for. */
  readonly id?: string;
}

type Hook<Input, Output> = (input: Input, call: HookCall) => Output | PromiseLike<Output>;

/**
 * The host's own code. The `on…` hooks are told of a change after it has committed, at least once and in no promised
 * order; one that throws is called again, with backoff. No hook is called inside a transaction of ours.
 */
export type Hooks = { readonly [Name in keyof Notices]?: Hook<Notices[Name], unknown> } & {
  /** Decides the task's next status from a run's result. Null leaves it as it is. */
  readonly arbiter?: Hook<
    {
      readonly runId: string;
      readonly taskId: string;
      readonly verdict: Verdict | null;
      readonly proposed: TaskStatus | null;
    },
    TaskStatus | null
  >;
  /** Finds the merged pull request for a branch. It counts only if its branch and head are exactly the workspace's. */
  readonly findMergedPullRequest?: Hook<
    { readonly workspaceId: string; readonly repository: string; readonly branch: string; readonly head: string },
    { readonly number: number; readonly branch: string; readonly headSha: string } | null
  >;
  /**
   * The login to a source's server, or null to leave that to git's own settings. It is asked for each call to a
   * provider, and with a `runId` whenever that run's agent could read the answer: as a managed run starts, and for a
   * checkout in its sandbox. It is never stored.
   */
  readonly gitCredentials?: Hook<
    { readonly sourceId: string; readonly repository: string; readonly runId: string | null },
    GitCredential | null
  >;
  /** The last check before a workspace's removal is stored. Anything but `true` keeps it. */
  readonly approveRemoval?: Hook<
    {
      readonly workspaceId: string;
      readonly sourceId: string;
      readonly path: string | null;
      readonly inspection: Inspection;
    },
    boolean
  >;
  /** Asked before every change to a monitor by an agent, and before every replay. Anything but `true` refuses it. */
  readonly permitTool?: Hook<
    { readonly tool: "set_task_monitor"; readonly runId: string; readonly agent: string; readonly taskId: string },
    boolean
  >;
  /**
   * Given, as it was thrown, each error of a driver, provider or hook in this process, and each defect of ours.
   * Unlike the others it is called at once and at most once, and nothing waits for it. The error may quote secrets.
   */
  readonly onError?: (error: unknown, origin: ErrorOrigin) => unknown;
};

/** The hooks that a node declares for the whole database. */
export const hookNames = [
  "onRunStarted",
  "onRunEnded",
  "onTaskChanged",
  "onLeaseSettled",
  "onWorkspaceRemoved",
  "onWake",
  "onEscalation",
  "onApproval",
  "arbiter",
  "findMergedPullRequest",
  "approveRemoval",
  "permitTool",
] as const satisfies readonly (keyof Hooks)[];

export type HookName = (typeof hookNames)[number];
