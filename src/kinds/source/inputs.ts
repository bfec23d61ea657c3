import * as Schema from "effect/Schema";
import { limits } from "../../limits.ts";
import { Id, text } from "../../machines/core/text.ts";
import { Mode, Strategy } from "../../machines/workspace/storage.ts";
import { Duration, listOf, Name, Trimmed } from "../../scalars.ts";

const { optional } = Schema;

/** What is left out keeps its value, or takes its default in a new source. */
export const DefineSource = Schema.Struct({
  /** Your id for it. A field that is left out keeps its value, or in a new source takes its default. */
  sourceId: Id,
  /** A path or a URL, with no password in it. A new source needs one. */
  repository: optional(Trimmed),
  /** Who makes its checkouts. The default is `git`. */
  provider: optional(Schema.Trim.pipe(Schema.decodeTo(Name))),
  /** What work starts from and is merged into. Null or blank, the default, means the repository's default branch. */
  baseRef: optional(Schema.NullOr(Schema.Trim.pipe(Schema.decodeTo(text(0, limits.lineCharsMax))))),
  /** Whether its tasks share one workspace. The default is `isolated_workspace`: each has its own. */
  mode: optional(Mode),
  /** Whether a workspace is the repository's own checkout. The default is `git_worktree`: one is made for it. */
  strategy: optional(Strategy),
  /** Globs of ignored paths that may be lost. The git provider adds them to its own, such as `node_modules`. */
  disposable: optional(listOf(text(1, limits.idCharsMax), limits.disposableGlobsMax)),
  /** Globs of ignored files, such as `.env`, to copy from the repository's own checkout into each new one. */
  copy: optional(listOf(text(1, limits.idCharsMax), limits.disposableGlobsMax)),
  /** A shell command, such as `npm ci`, for each new checkout. Null or blank means none. */
  setup: optional(Schema.NullOr(Schema.Trim.pipe(Schema.decodeTo(text(0, limits.lineCharsMax))))),
  /** How long that may take. The default is 15 minutes. */
  setupTimeout: optional(Duration),
  /** How long a workspace is kept after its tasks are finished. The default is a day. */
  cooldown: optional(Duration),
  /** Also remove a workspace whose work is pushed but not merged. The default is false. */
  acceptPushed: optional(Schema.Boolean),
  /** A note for people. Null removes it. */
  description: optional(Schema.NullOr(Trimmed)),
});
