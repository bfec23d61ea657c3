import * as Schema from "effect/Schema";
import { Item, KindName } from "../kinds/core/view.ts";
import { Asked } from "../kinds/run/approvals.ts";
import { OrphanDecision } from "../kinds/sweep/collect.ts";
import { WorkspaceDecision } from "../kinds/workspace/collect.ts";

const { String: Text, Int, Boolean: Flag, NullOr, Array: Many, Struct, Literals } = Schema;
const Maybe = NullOr(Text);

export const Status = Struct({
  now: Text,
  /** By kind and status. A count that is `countLimit` means at least that many. */
  counts: Schema.Record(Text, Schema.Record(Text, Int)),
  countLimit: Int,
  /** The hundred that have been stuck longest. */
  stuck: Many(Item),
  /** There are more, which `list` with `stuck` pages through. */
  moreStuck: Flag,
  /** Up to a hundred tasks that are in progress with no run and no wake to come. */
  idle: Many(Item),
  moreIdle: Flag,
  /** The hundred runs that have waited longest for a person's approval. They count as stuck, too. */
  approvals: Many(Struct({ ...Item.fields, approval: Asked })),
  moreApprovals: Flag,
  restoring: Flag,
  drained: Flag,
});
/** Counts, and what needs attention. */
export type Status = typeof Status.Type;

export const Page = Struct({ items: Many(Item), nextCursor: Maybe });
export type Page = typeof Page.Type;

/** With `more`, a longer text would find others. */
export const Matches = Struct({ items: Many(Item), more: Flag });
export type Matches = typeof Matches.Type;

export const JournalEntry = Struct({
  version: Int,
  at: Text,
  event: Text,
  state: Text,
  detail: Schema.Record(Text, Schema.Unknown),
  /** For a failed call to a workspace's provider: why, in words. */
  problem: Schema.optionalKey(Text),
});
export type JournalEntry = typeof JournalEntry.Type;

export const JournalPage = Struct({
  items: Many(JournalEntry),
  /** The `before` that gives the next page. Null on the last. */
  nextBefore: NullOr(Int),
});
export type JournalPage = typeof JournalPage.Type;

export const Health = Struct({
  status: Literals(["ok", "degraded"]),
  problems: Many(Text),
  listener: Literals(["idle", "listening", "down", "polling"]),
  supervising: Flag,
  drained: Flag,
  actors: Int,
  host: Text,
  drivers: Many(Text),
  providers: Many(Text),
});
/** How this process is doing. */
export type Health = typeof Health.Type;

export const Collected = Struct({
  dryRun: Flag,
  /** Every workspace that has storage and is not being prepared or removed. */
  workspaces: Many(WorkspaceDecision),
  /** Resources with this database's label that no lease holds. */
  orphans: Many(OrphanDecision),
  /** What could not be looked at, and why. */
  skipped: Many(Text),
});
/** What `gc` did, or would do. */
export type Collected = typeof Collected.Type;

export const Retirement = Struct({
  host: Text,
  dryRun: Flag,
  /** Everything that was bound to the machine, in every tenant, and what becomes of it. */
  writtenOff: Many(Struct({ tenant: Text, kind: KindName, id: Text, loss: Text })),
  /** What could not be dealt with, and why. */
  skipped: Many(Text),
});
/** What retiring a machine did, or would do. */
export type Retirement = typeof Retirement.Type;
