import * as Effect from "effect/Effect";
import type { Fx } from "../errors.ts";
import { refusal } from "../errors.ts";
import type { Moment, Ref } from "../machines/core/entity.ts";
import type { Lifecycles } from "../machines/core/lifecycle.ts";
import { type ChangedRow, receiptsOf, withHead } from "../sql/commit-rows.ts";
import { type Locked, lockInOrder } from "../sql/locks.ts";
import { dropPlaceholder } from "../sql/reads.ts";
import { readReceipts } from "../sql/receipts.ts";
import { commit } from "../sql/routines/commit.ts";
import type { LockInput } from "../sql/routines/lock.ts";
import type { Settings } from "../sql/settings.ts";
import { readSettings } from "../sql/settings.ts";
import type { Key, Run } from "../sql/statement.ts";
import type { Load } from "./loading.ts";
import { loadThrough } from "./loading.ts";
import { fromRow } from "./rows.ts";
import type { Asked } from "./unit-of-work.ts";
import { UnitOfWork } from "./unit-of-work.ts";

/** Enough to find out later whether a transaction committed. */
export type Witness = Key & { readonly xid: string; readonly version: number };

export function momentOf({ locked: { now, hooks }, gates }: Locked<unknown>): Moment {
  return { now, hooks: hooks ?? [], gates: gates ?? undefined };
}

/** A unit in a transaction, which locks each row as it needs it. */
export class LockingUnit extends UnitOfWork {
  readonly run: Run;
  readonly load: Load;
  readonly #placeholders: Ref[] = [];
  #timeouts: LockInput["timeouts"];

  constructor(lifecycles: Lifecycles, tenant: string, run: Run, timeouts?: LockInput["timeouts"]) {
    super(lifecycles, tenant);
    this.run = run;
    this.load = loadThrough(run, lifecycles);
    this.#timeouts = timeouts;
  }

  protected acquire(asked: readonly Asked[]): Fx<void> {
    const timeouts = this.#timeouts;
    this.#timeouts = undefined;
    const input = { tenant: this.tenant, refs: asked.map(({ kind, id, ensure }) => ({ kind, id, ensure })), timeouts };
    const ensured = asked.filter(({ ensure }) => ensure);
    // A statement that is cut short may have been carried out, and then any of these may be a placeholder.
    const locking = Effect.onInterrupt(this.run(lockInOrder, input), () =>
      Effect.sync(() => this.#placeholders.push(...ensured)),
    );
    return Effect.map(locking, (answer) => {
      const { rows } = answer.locked;
      this.moment = momentOf(answer);
      this.cascade.load(
        asked,
        (rows ?? []).filter(({ version }) => version > 0).map((row) => fromRow(this.lifecycles, row)),
      );
      this.#placeholders.push(...ensured.filter((ref) => this.cascade.held(ref) === null));
    });
  }

  receipt(task: string, key: string): Fx<string | null> {
    return Effect.map(this.run(readReceipts, [{ tenant: this.tenant, task, key }]), ([answer = null]) => answer);
  }

  settings(): Fx<Settings> {
    return this.run(readSettings, null);
  }

  rows(): ChangedRow[] {
    const changed = [...this.changedRows().values()];
    for (const row of changed) row.expected ??= 0;
    return changed;
  }

  /** Writes every change and receipt in one statement. There is no witness if no entity changed. */
  flush(): Fx<Witness | null> {
    return Effect.suspend(() => {
      const { tenant } = this;
      const changed = this.rows();
      const [first] = changed;
      const receipts = receiptsOf([this]);
      if (first === undefined && receipts === undefined) return Effect.as(this.abandon(), null);
      const bare = { step: 0, tenant, kind: "", id: "", expected: undefined };
      const rows = withHead(first ? changed : [bare], { receipts });
      return Effect.flatMap(this.run(commit, rows), ({ refused, xid }) => {
        if (refused.length > 0)
          return Effect.fail(refusal("transaction_conflict", "an entity changed, or its claim was lost; run it again"));
        if (first === undefined) return Effect.as(this.abandon(), null);
        return Effect.succeed({ tenant, kind: first.kind, id: first.id, version: first.version, xid });
      });
    });
  }

  /** Takes back the placeholders, which are all that a unit writes before `flush`. */
  abandon(): Fx<void> {
    const drop = ({ kind, id }: Ref) => this.run(dropPlaceholder, { tenant: this.tenant, kind, id });
    return Effect.suspend(() => Effect.forEach(this.#placeholders.splice(0), drop, { discard: true }));
  }
}
