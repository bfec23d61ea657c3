import * as Schema from "effect/Schema";
import type { Entity } from "../../machines/core/entity.ts";
import { KindName } from "./view.ts";

const { String: Text, Int, NullOr, Array: Many, Struct } = Schema;
const Maybe = NullOr(Text);

const Loss = Struct({
  /** What a discard would do. Null if it has nothing to act on. */
  loss: Maybe,
  /** Where a checkout is. */
  path: Maybe,
  host: Maybe,
  /** A sandbox. */
  driver: Maybe,
  ref: Maybe,
  /** The runs that have it now. */
  heldBy: Many(Text),
  /** The first hundred that exist nowhere else, and how many more there are. */
  files: Many(Struct({ path: Text, why: Text })),
  moreFiles: Int,
  /** The same for commits that are neither pushed nor merged, the newest first. */
  commits: Many(Struct({ hash: Text, subject: Maybe })),
  moreCommits: Int,
  /** Whatever else is at risk, or could not be checked. */
  notes: Many(Text),
  /** Why no fresh look was possible. The rest is then what was last known. */
  unseen: Maybe,
});
export type Loss = typeof Loss.Type;

export const noLoss: Loss = {
  loss: null,
  path: null,
  host: null,
  driver: null,
  ref: null,
  heldBy: [],
  files: [],
  moreFiles: 0,
  commits: [],
  moreCommits: 0,
  notes: [],
  unseen: null,
};

export const Stakes = Struct({
  kind: KindName,
  id: Text,
  taskId: Maybe,
  title: Maybe,
  /** Give this to `discard`, which is then refused if it would lose anything else. */
  seen: Text,
  ...Loss.fields,
}).annotate({ identifier: "Stakes" });
/** What discarding an entity would lose. */
export type Stakes = typeof Stakes.Type;

/** What a kind finds to be at stake. */
export interface Look<E extends Entity> extends Partial<Loss> {
  /** The entity as it will be once its machine has found the same. */
  readonly caughtUp?: E;
}
