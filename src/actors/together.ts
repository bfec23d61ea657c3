import * as Effect from "effect/Effect";
import { Config } from "../config.ts";
import type { Fx } from "../errors.ts";
import { refusal } from "../errors.ts";
import type { Entity, Moment } from "../machines/core/entity.ts";
import type { Lifecycles } from "../machines/core/lifecycle.ts";
import { receiptsOf, withHead } from "../sql/commit-rows.ts";
import { Database } from "../sql/database.ts";
import { lockIfFree } from "../sql/locks.ts";
import { commit } from "../sql/routines/commit.ts";
import type { Key, Run } from "../sql/statement.ts";
import { LockingUnit, momentOf } from "./locking-unit.ts";
import { fromRow } from "./rows.ts";
import type { UnitOfWork } from "./unit-of-work.ts";

/** The units of work of several tenants, in one transaction. It is for what tenants share, and for nothing else. */
export class Together {
  readonly run: Run;
  readonly units = new Map<string, LockingUnit>();
  readonly #lifecycles: Lifecycles;
  #moment: Moment = { now: 0, hooks: [] };

  constructor(lifecycles: Lifecycles, run: Run) {
    this.#lifecycles = lifecycles;
    this.run = run;
  }

  unitOf(tenant: string): UnitOfWork {
    const unit = this.units.get(tenant) ?? new LockingUnit(this.#lifecycles, tenant, this.run);
    if (!this.units.has(tenant)) unit.moment = this.#moment;
    this.units.set(tenant, unit);
    return unit;
  }

  /** Takes hold of whichever of these nobody else has locked. It never waits, so it need keep no order. */
  lockIfFree(keys: readonly Key[]): Fx<void> {
    const leader = Object.values(this.#lifecycles).find(({ leads }) => leads)?.name ?? "";
    const bare = keys.map(({ tenant, kind, id }) => ({ tenant, kind, id }));
    return Effect.map(this.run(lockIfFree, { keys: bare, leader }), (answer) => {
      this.#moment = momentOf(answer);
      for (const row of answer.locked.rows ?? [])
        this.unitOf(row.tenant).cascade.load([], [fromRow(this.#lifecycles, row)]);
    });
  }

  /** The entity, if it and its leader are held and can be read. */
  held({ tenant, kind, id }: Key): Entity | null {
    const entity = this.units.get(tenant)?.cascade.held({ kind, id });
    if (!entity || "unreadable" in entity) return null;
    const leader = this.#lifecycles[kind]?.leader?.(entity.context);
    return leader === undefined || leader.kind === kind || this.held({ tenant, ...leader }) ? entity : null;
  }
}

export type TakeTogether = <A>(body: (together: Together) => Fx<A>) => Fx<A>;

export const makeTakeTogether: (
  onCommit: (unit: UnitOfWork, xid: string) => void,
) => Effect.Effect<TakeTogether, never, Config | Database> = Effect.fnUntraced(function* (onCommit) {
  const { lifecycles } = yield* Config;
  const database = yield* Database;

  return <A>(body: (together: Together) => Fx<A>) =>
    Effect.map(
      database.transaction(
        Effect.fnUntraced(function* ({ run }) {
          const together = new Together(lifecycles, run);
          const value = yield* body(together);
          const units = [...together.units.values()].filter(({ cascade }) => cascade.changes.size > 0);
          const rows = units.flatMap((unit) => unit.rows());
          const written =
            rows.length === 0 ? null : yield* run(commit, withHead(rows, { receipts: receiptsOf(units) }));
          if (written?.refused.length) return yield* refusal("transaction_conflict", "an entity changed; run it again");
          return { value, units, xid: written?.xid ?? "" };
        }),
      ),
      ({ value, units, xid }) => {
        for (const unit of units) onCommit(unit, xid);
        return value;
      },
    );
});
