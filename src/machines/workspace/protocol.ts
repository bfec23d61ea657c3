import * as Schema from "effect/Schema";
import type { Nothing } from "../core/chart.ts";
import type { Meta } from "../core/states.ts";
import type { WriteOff } from "../core/write-off.ts";
import type { Holder } from "../lease/protocol.ts";
import { Place, type SourceContext, SourceRules } from "../source/protocol.ts";
import { WorkspaceFailure } from "./failure.ts";
import { type Finalized, Inspection, Mode, Origin, Prepared, PullRequest, Risk, Strategy } from "./storage.ts";

/** The whole of a removal, stored before it is sent and replayed unchanged. */
export const RemovalIntent = Schema.Struct({
  operationId: Schema.NullOr(Schema.String),
  /** Counts this workspace's removals, so that no receipt for an earlier one answers for this. */
  number: Schema.Int,
  source: Origin,
  generation: Schema.Int,
  binding: Schema.String,
  expectedHead: Schema.String,
  pullRequest: Schema.NullOr(PullRequest),
  discard: Schema.Boolean,
});
export type RemovalIntent = typeof RemovalIntent.Type;

/** What the provider and the host said about a workspace's work. */
export const Assessment = Schema.Struct({
  inspection: Inspection,
  /** A merged pull request with exactly the inspected branch and HEAD. */
  pullRequest: Schema.NullOr(PullRequest),
  /** The provider takes pull requests as hints. */
  hinted: Schema.Boolean,
});
export type Assessment = typeof Assessment.Type;

const Holders = Schema.Array(Schema.Struct({ run: Schema.String, agent: Schema.String }));

export const WorkspaceContext = Schema.Struct({
  id: Schema.String,
  source: Schema.String,
  sourceRevision: Schema.Int,
  place: Place,
  rules: SourceRules,
  mode: Mode,
  strategy: Strategy,
  branch: Schema.NullOr(Schema.String),
  /** The branch that the last export found checked out, if there has been one. */
  branchSeen: Schema.optionalKey(Schema.NullOr(Schema.String)),
  generation: Schema.Int,
  storage: Schema.NullOr(Prepared),
  /** A `prepare` went unanswered, so there may be storage that we have no binding for. */
  doubted: Schema.Boolean,
  host: Schema.NullOr(Schema.String),
  holders: Holders,
  /** The holders that have not yet been told that it is ready, because the provider has not yet said so. */
  arrivals: Schema.Array(Schema.Struct({ run: Schema.String, agent: Schema.String, task: Schema.String })),
  exports: Holders,
  openTasks: Schema.Array(Schema.String),
  /** The tasks that have used it, the latest last. */
  tasks: Schema.Array(Schema.String),
  /** The set-up command that has succeeded in this storage. */
  setUpWith: Schema.NullOr(Schema.String),
  /** A run that has it to itself for as long as it holds it: to set it up, or because it is in that run's sandbox. */
  sole: Schema.NullOr(Schema.String),
  /** For one in a sandbox: the lease that last had it checked out. */
  home: Schema.optionalKey(Schema.NullOr(Schema.String)),
  /** How many bytes its last reclaiming freed. */
  reclaimedBytes: Schema.optionalKey(Schema.NullOr(Schema.Finite)),
  /** Its storage was given up unseen, so whatever is prepared next has only what was pushed. */
  writtenOff: Schema.Boolean,
  /** The tasks whose next run must be told that the storage was rebuilt. */
  bereft: Schema.Array(Schema.String),
  /** Counts the times that the provider was asked whether it is still there. */
  visits: Schema.Int,
  finalizedHead: Schema.NullOr(Schema.String),
  /** It was prepared for nobody, and is owed one inspection whatever its provider can tell. */
  owedInspection: Schema.Boolean,
  /** Someone reopened it by hand, and gets time to use it however short the cooldown. */
  reopened: Schema.Boolean,
  assessment: Schema.NullOr(Assessment),
  /** What stopped the last removal after the inspection, or an operator, had allowed it. */
  objection: Schema.NullOr(
    Schema.Struct({ by: Schema.Literals(["host", "provider", "discard"]), risks: Schema.Array(Risk) }),
  ),
  removal: Schema.NullOr(RemovalIntent),
  removals: Schema.Int,
  attempts: Schema.Int,
  failure: Schema.NullOr(WorkspaceFailure),
});
export type WorkspaceContext = typeof WorkspaceContext.Type;

/** The provider of git workspaces that live in their runs' sandboxes. Between runs, all that they have is an export. */
export const sandboxProvider = "git-sandbox";

export function isInSandbox({ place }: WorkspaceContext): boolean {
  return place.provider === sandboxProvider;
}

export function newWorkspace(id: string, { id: source, revision, settings }: SourceContext): WorkspaceContext {
  const { place, rules, mode, strategy } = settings;
  return {
    id,
    source,
    sourceRevision: revision,
    place,
    rules,
    mode,
    strategy,
    branch: null,
    generation: 1,
    storage: null,
    doubted: false,
    host: null,
    holders: [],
    arrivals: [],
    exports: [],
    openTasks: [],
    tasks: [],
    setUpWith: null,
    sole: null,
    writtenOff: false,
    bereft: [],
    visits: 0,
    finalizedHead: null,
    owedInspection: false,
    reopened: false,
    assessment: null,
    objection: null,
    removal: null,
    removals: 0,
    attempts: 0,
    failure: null,
  };
}

export type WorkspaceEvent =
  | { type: "hold"; holder: Holder; task: string; branch: string | null }
  /** A run that had let go is put on hold. It needs nothing prepared. */
  | { type: "keep"; holder: Holder }
  | { type: "release"; run: string }
  | { type: "set_up"; run: string; command: string }
  /** What becomes of one in a sandbox is told by its run. `lost` means all since its last export. */
  | { type: "sandbox.checked_out"; lease: string; branch: string | null; isNew: boolean }
  | { type: "sandbox.saved"; head: string; branch: string | null }
  | { type: "sandbox.lost" }
  | { type: "export"; holder: Holder }
  | { type: "task.changed"; task: string; open: boolean }
  | { type: "rules.changed"; rules: SourceRules }
  | { type: "reopen" }
  | { type: "retry" }
  | { type: "reclaim" }
  /** With `asShown`, a fresh look must find no more to lose than the last one did. */
  | { type: "discard"; asShown?: boolean }
  | { type: "retire" }
  | WriteOff;

export type ProviderParams = { lane: string; provider: string; source: Origin; generation: number };
type Failed = { failure: WorkspaceFailure };

export type WorkspaceCalls = {
  prepare: {
    params: ProviderParams & {
      forRun: boolean;
      mode: Mode;
      strategy: Strategy;
      branch: string | null;
      task?: string | undefined;
      binding: string | null;
      /** Tells one call on storage that exists from the next, since its generation does not. */
      visit?: number;
    };
    results: {
      done: { storage: Prepared; host: string | null };
      failed: Failed & { doubted: boolean; host: string | null };
    };
  };
  finalize: {
    params: ProviderParams & { binding: string; holder: Holder };
    results: { done: Pick<Finalized, "head"> & Partial<Pick<Finalized, "branch">>; failed: Failed };
  };
  assess: {
    params: ProviderParams & { binding: string };
    results: { done: { assessment: Assessment }; failed: Failed };
  };
  reclaim: {
    params: ProviderParams & { binding: string };
    results: { done: { bytes: number }; failed: Failed };
  };
  approve: {
    params: { lane: string; source: string; path: string | null; assessment: Assessment | null };
    results: { granted: Nothing; refused: Nothing };
  };
  remove: {
    params: { lane: string; provider: string; removal: RemovalIntent | null };
    results: { done: { evidence: RemovalIntent }; kept: { risks: readonly Risk[] }; unsound: Nothing; failed: Failed };
  };
};

export type WorkspaceTag =
  | "ended"
  /** Only the outcome of an inspection keeps it, so `gc` has it looked at again. */
  | "collectable"
  /** A discard waits for a fresh look. */
  | "confirming";

export const workspaceStatuses = [
  "reserved",
  "ready",
  "closed",
  "removing",
  "removed",
  "restoring",
  "retired",
] as const;

export type WorkspaceStatus = (typeof workspaceStatuses)[number];
export type WorkspaceMeta = Meta<WorkspaceContext, WorkspaceTag, WorkspaceStatus>;

declare module "../core/protocols.ts" {
  interface Protocols {
    workspace: {
      context: WorkspaceContext;
      event: WorkspaceEvent;
      calls: WorkspaceCalls;
      tag: WorkspaceTag;
      status: WorkspaceStatus;
    };
  }
}
