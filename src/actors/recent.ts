import { pacing } from "../limits.ts";
import type { Entity, Ref } from "../machines/core/entity.ts";
import type { Unreadable } from "../machines/core/snapshot.ts";
import type { Key } from "../sql/statement.ts";
import type { Found } from "./loading.ts";
import { UnitOfWork } from "./unit-of-work.ts";
import { fullKey } from "./waiters.ts";

export interface Remembered extends Found {
  /** The commit that wrote it left one of this process's actors at work, so its next change will likely be made here. */
  readonly isInHand?: boolean;
}

/**
 * The entities that this process has lately read or written, as they were committed. It may be out of date, so
 * whatever is decided from it is checked as it is written, and nothing is answered from it.
 */
export class Recent {
  /** The oldest first. */
  readonly #entities = new Map<string, Remembered>();

  get(tenant: string, { kind, id }: Ref): Remembered | undefined {
    return this.#entities.get(fullKey({ tenant, kind, id }));
  }

  /** The version that is remembered under a full key, or 0. */
  versionAt(key: string): number {
    return this.#entities.get(key)?.row.version ?? 0;
  }

  /** A slow read does not replace a later version. */
  note<F extends Remembered | Found<Entity | Unreadable>>(tenant: string, found: F): F {
    const { kind, id, version } = found.row;
    const key = fullKey({ tenant, kind, id });
    if ((this.#entities.get(key)?.row.version ?? 0) > version) return found;
    this.#entities.delete(key);
    if (!("unreadable" in found.entity)) this.#entities.set(key, found as Remembered);
    if (this.#entities.size > pacing.recentMax) this.#forgetOldest();
    return found;
  }

  /** Notes all that a unit has written, and returns it. An entity that was not remembered before is left out. */
  noteWritten({ tenant, cascade, moment }: UnitOfWork, xid: string, isInHand: boolean): Remembered[] {
    const circumstances = { now: moment.now, busyLanes: null };
    // A row's `xmin` is the low half of its transaction's id.
    const written_by = `${BigInt(xid) & 0xffffffffn}`;
    return [...cascade.changes.values()].flatMap(({ before, after: entity }) => {
      const { kind, id, version, status, since } = entity;
      const known = this.get(tenant, entity)?.row;
      const created = before === null ? moment.now : known?.version === before.version ? known.created : undefined;
      if (known !== undefined) this.forget({ tenant, kind, id });
      if (created === undefined) return [];
      const row = { kind, id, version, status, since, created, schedule: null, watched: false, written_by };
      return this.note(tenant, { entity, row, circumstances, isInHand });
    });
  }

  forget(key: Key): void {
    this.#entities.delete(fullKey(key));
  }

  /** Many at a time, since a `Map` is slow to find its first entry after many deletions. */
  #forgetOldest(): void {
    for (const key of this.#entities.keys()) {
      if (this.#entities.size <= pacing.recentMax * 0.75) return;
      this.#entities.delete(key);
    }
  }
}
