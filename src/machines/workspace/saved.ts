import * as Schema from "effect/Schema";
import { Line } from "../core/text.ts";

/** An export that has been read back from the store and found whole. It is all the storage that its workspace has. */
export const Saved = Schema.Struct({
  /** Its name in the store. */
  blob: Line,
  bytes: Schema.Int,
  /** The SHA-256 of those bytes. */
  digest: Line,
  /** All zeros on a branch with no commit. */
  head: Line,
  branch: Schema.NullOr(Line),
  /** Where the workspace's work began. */
  baseCommit: Line,
});
export type Saved = typeof Saved.Type;
