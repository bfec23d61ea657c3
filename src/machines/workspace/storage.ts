import * as Schema from "effect/Schema";
import { limits } from "../../limits.ts";
import { Line, text } from "../core/text.ts";

/** Whether tasks share one checkout of a source or each get their own. */
export const Mode = Schema.Literals(["shared_workspace", "isolated_workspace"]);
export type Mode = typeof Mode.Type;

/** Whether a checkout is the repository's own, or a worktree made for it. */
export const Strategy = Schema.Literals(["project_primary", "git_worktree"]);
export type Strategy = typeof Strategy.Type;

/** What a provider says that it can do. */
export const Contract = Schema.Struct({
  modes: Schema.Array(Mode),
  strategies: Schema.Array(Strategy),
  finalize: Schema.Boolean,
  pullRequestHints: Schema.Boolean,
  ancestry: Schema.Boolean,
  /** Its storage can be reached only from the machine that prepared it. */
  local: Schema.Boolean,
  /** It has the operation of that name. A method alone could be a provider's own helper, so is never called. */
  reclaim: Schema.optionalKey(Schema.Boolean),
  diff: Schema.optionalKey(Schema.Boolean),
});
export type Contract = typeof Contract.Type;

/** The part of a source that a provider is told. */
export const Origin = Schema.Struct({
  id: Line,
  repository: Line,
  /** Null means the repository's default branch. */
  baseRef: Schema.NullOr(Line),
  /** Globs of ignored paths that can be made again, such as `node_modules`. */
  disposable: Schema.Array(Line),
  /** Globs of ignored files, such as `.env`, to copy from the repository's own checkout into a new one. */
  copy: Schema.optionalKey(Schema.Array(Line)),
});
export type Origin = typeof Origin.Type;

/** The answer to `prepare`. */
export const Prepared = Schema.Struct({
  /** An opaque reference, sent back with every later operation. */
  binding: Line,
  branch: Schema.NullOr(Line),
  baseCommit: Line,
  destinationRef: Schema.optionalKey(Schema.NullOr(Line)),
  path: Schema.optionalKey(Line),
  /** When the storage was last found to have vanished and was made again from its branch, in epoch milliseconds. */
  rebuiltAt: Schema.optionalKey(Schema.Finite),
  /** What a person should know of how it was made, for the log of its first run. Never an error's text. */
  notes: Schema.optionalKey(Schema.Array(Line).check(Schema.isMaxLength(limits.checkoutNotesMax))),
});
export type Prepared = typeof Prepared.Type;

/** Something that removal would lose. */
export const RiskCode = Schema.Literals([
  "dirty",
  "hidden_edit",
  "untracked",
  "ignored_file",
  "unpushed_commit",
  "detached_commit",
  "worktree_ref",
  "operation_in_progress",
  "submodule",
  "nested_repository",
  "local_data",
  "locked",
  "primary_checkout",
  "head_moved",
  "process",
  "missing",
  "unknown",
]);
export type RiskCode = typeof RiskCode.Type;

/** What is at risk inside a submodule, where a tag or an LFS object would be lost too. */
const InnerRisk = Schema.Struct({
  code: Schema.Literals([...RiskCode.literals, "unpushed_tag", "lfs_object"]),
  subject: Schema.NullOr(Line),
});
export type InnerRisk = typeof InnerRisk.Type;

/** One risk, and the path or commit that it is about. `subject` is a name, never an error's text. */
export const Risk = Schema.Struct({
  code: RiskCode,
  subject: Schema.NullOr(Line),
  inner: Schema.optionalKey(InnerRisk),
});
export type Risk = typeof Risk.Type;

/** The answer to `inspect`. Null means unknown. */
export const Inspection = Schema.Struct({
  binding: Line,
  head: Line,
  branch: Schema.NullOr(Line),
  dirty: Schema.Boolean,
  untracked: Schema.Boolean,
  localOnlyData: Schema.Boolean,
  mergedIntoBase: Schema.NullOr(Schema.Boolean),
  remotelyRecoverable: Schema.NullOr(Schema.Boolean),
  /** Examples that tell a person what to look at. Only the first few are kept. */
  risks: Schema.optionalKey(Schema.Array(Risk)),
  /** Changes whenever anything that removal would lose changes, be it listed in `risks` or not. */
  fingerprint: Schema.optionalKey(Line),
  /** Where the checkout is now, if it can have moved since `prepare`. */
  path: Schema.optionalKey(Line),
});
export type Inspection = typeof Inspection.Type;

/** The answer to `finalize`. */
export const Finalized = Schema.Struct({ binding: Line, head: Line, branch: Schema.NullOr(Line) });
export type Finalized = typeof Finalized.Type;

/** The answer to `remove`. */
export const Removal = Schema.Struct({
  /** The request's. It is empty in the discard of a workspace whose `prepare` never answered. */
  binding: text(0, limits.lineCharsMax),
  outcome: Schema.Literals(["removed", "kept"]),
  risks: Schema.optionalKey(Schema.Array(Risk)),
});
export type Removal = typeof Removal.Type;

const Count = Schema.Int.check(Schema.isGreaterThanOrEqualTo(0));

/** The answer to `reclaim`: how many disposable paths were deleted, and the size of their files. */
export const Reclaimed = Schema.Struct({
  binding: Line,
  paths: Count,
  bytes: Count,
  /** Why nothing could be deleted, such as a process that works there. */
  risks: Schema.optionalKey(Schema.Array(Risk)),
});
export type Reclaimed = typeof Reclaimed.Type;

/** The answer to `diff`. */
export const Diff = Schema.Struct({
  binding: Line,
  /** The commit that the patch applies to. */
  base: Line,
  patch: Schema.String,
  /** Some of the change was left out, to keep the patch within its limit. */
  truncated: Schema.Boolean,
});
export type Diff = typeof Diff.Type;

/** A pull request that was merged with this commit at its head. */
export const PullRequest = Schema.Struct({ number: Schema.Int, headSha: Line });
export type PullRequest = typeof PullRequest.Type;
