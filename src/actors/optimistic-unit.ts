import * as Effect from "effect/Effect";
import type { Fx } from "../errors.ts";
import { refusal } from "../errors.ts";
import type { Entity, Ref } from "../machines/core/entity.ts";
import { keyOf } from "../machines/core/entity.ts";
import type { Unreadable } from "../machines/core/snapshot.ts";
import type { CommitRow, Premise } from "../sql/commit-rows.ts";
import type { Settings } from "../sql/settings.ts";
import type { Run } from "../sql/statement.ts";
import type { Found, Load, SharedReads } from "./loading.ts";
import { NodeState } from "./node.ts";
import { Recent } from "./recent.ts";
import type { Asked } from "./unit-of-work.ts";
import { UnitOfWork } from "./unit-of-work.ts";

/** Where a unit that takes no locks gets its entities. It gives up as soon as it needs a source that it lacks. */
export interface Sources {
  readonly recent: Recent | null;
  readonly reads: SharedReads | null;
}

const needsLocks = refusal("transaction_conflict", "this step can be taken only under locks");

/** A unit that takes no lock. It notes what it reads, and all of that is checked as its changes are written. */
export class OptimisticUnit extends UnitOfWork {
  /** The settings that it decides under. */
  readonly rules: Settings;
  /** What it has read, in the order in which it would have been locked. */
  readonly premises = new Map<string, Premise>();
  /** The node's, when it began to decide. */
  clockOffset: number;
  /** It asked for something that cannot be checked afterwards. */
  gaveUp = false;
  readonly #node: NodeState;
  readonly #sources: Sources;

  constructor(node: NodeState, tenant: string, sources: Sources) {
    super(node.lifecycles, tenant);
    this.rules = node.rules;
    this.moment = node.moment();
    this.clockOffset = node.clockOffset();
    this.#node = node;
    this.#sources = sources;
  }

  readonly run: Run = () => this.#giveUp();

  readonly load: Load = (wanted) => this.#sources.reads?.load(wanted) ?? this.#giveUp();

  receipt(task: string, key: string): Fx<string | null> {
    return this.#sources.reads?.receipt({ tenant: this.tenant, task, key }) ?? this.#giveUp();
  }

  settings(): Fx<Settings> {
    return Effect.succeed(this.rules);
  }

  /** An actor has its own entity already. */
  hold(entity: Entity, remembered: Found | undefined): void {
    const { kind, id } = entity;
    const latest = remembered !== undefined && remembered.entity.version > entity.version ? remembered.entity : entity;
    const written_by = latest === entity ? undefined : remembered?.row.written_by;
    this.premises.set(keyOf(entity), { step: 0, tenant: this.tenant, kind, id, expected: latest.version, written_by });
    this.cascade.load([], [latest]);
  }

  protected acquire(asked: readonly Asked[]): Fx<void> {
    const recalled = new Map<string, Found>();
    const missing = asked.filter((ref) => !this.#recall(ref, recalled));
    this.#note([...recalled.values()], true);
    if (missing.length === 0) return Effect.void;
    const { tenant, lifecycles } = this;
    const leader = Object.values(lifecycles).find(({ leads }) => leads)?.name;
    return Effect.map(this.load(missing.map(({ kind, id }) => ({ tenant, kind, id, leader }))), (found) => {
      this.moment = { ...this.moment, now: this.#node.now() };
      if (this.cascade.changes.size === 0) this.clockOffset = this.#node.clockOffset();
      this.#note(found, false);
      for (const { kind, id } of missing) {
        if (this.cascade.held({ kind, id }) === undefined)
          this.premises.set(keyOf({ kind, id }), { step: 0, tenant, kind, id, expected: 0 });
      }
      this.cascade.load(missing, []);
    });
  }

  /** Its changes, and what it only read, in the order in which they would have been locked. */
  rows(): CommitRow[] {
    const changed = this.changedRows();
    const rows: CommitRow[] = [];
    this.premises.forEach((premise, key) => {
      const row = changed.get(key);
      rows.push(row ?? premise);
      if (row === undefined) return;
      row.expected = premise.expected;
      row.written_by = premise.written_by;
    });
    changed.forEach((row, key) => {
      if (!this.premises.has(key)) rows.push(row);
    });
    return rows;
  }

  /** Finds an entity and its leader among what is remembered, or neither. */
  #recall(ref: Ref, into: Map<string, Found>): boolean {
    const own = this.#sources.recent?.get(this.tenant, ref);
    if (own === undefined) return false;
    const leader = this.lifecycles[ref.kind]?.leader?.(own.entity.context);
    const isLed = leader !== undefined && keyOf(leader) !== keyOf(ref) && this.cascade.held(leader) === undefined;
    if (isLed && !this.#recall(leader, into)) return false;
    into.set(keyOf(ref), own);
    return true;
  }

  #note(found: Found<Entity | Unreadable>[], isRemembered: boolean): void {
    const place = ({ row }: Found<unknown>) => `${this.lifecycles[row.kind]?.leads ? 0 : 1}${keyOf(row)}`;
    if (found.length > 1) found.sort((a, b) => (place(a) < place(b) ? -1 : 1));
    for (const { entity, row } of found) {
      const { kind, id, version: expected } = row;
      if (this.cascade.held(row) !== undefined) continue;
      const written_by = isRemembered ? row.written_by : undefined;
      this.premises.set(keyOf(row), { step: 0, tenant: this.tenant, kind, id, expected, written_by });
      this.cascade.load([], [entity]);
    }
  }

  #giveUp(): Fx<never> {
    this.gaveUp = true;
    return Effect.fail(needsLocks);
  }
}
