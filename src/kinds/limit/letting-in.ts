import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import type { NodeState } from "../../actors/node.ts";
import type { Together } from "../../actors/together.ts";
import { fullKey } from "../../actors/waiters.ts";
import type { Fx } from "../../errors.ts";
import { pacing } from "../../limits.ts";
import type { AnyEvent } from "../../machines/core/entity.ts";
import type { EntityOf } from "../../machines/core/protocols.ts";
import type { AwaitTurn } from "../../machines/limit/demand.ts";
import type { Key } from "../../sql/statement.ts";
import type { Grant } from "./allot.ts";
import { type Offer, passResources } from "./statements.ts";

type Seen = Key & { readonly version: number };

export interface Decisions {
  readonly grants: readonly Grant[];
  readonly evictions: readonly Seen[];
  /** Those that are to ask their driver again. */
  readonly tries: readonly Seen[];
}

/** The waiters whose turn had come, and who could not be let in: a row was locked, or the step failed. */
export class Misses {
  readonly #node: NodeState;
  readonly #missed = new Map<string, { readonly key: Key; readonly count: number; readonly at: number }>();
  /** The one whose step is being taken. */
  inHand: Key | null = null;
  #isDue = false;

  constructor(node: NodeState) {
    this.#node = node;
  }

  note(key: Key, count: number = 1 + (this.#missed.get(fullKey(key))?.count ?? 0)): void {
    this.#missed.set(fullKey(key), { key, count, at: this.#node.uptime() });
    this.#isDue = true;
  }

  /** Says whether the failure was one waiter's. */
  blame(cause: Cause.Cause<unknown>): boolean {
    const key = this.inHand;
    this.inHand = null;
    if (key === null) return false;
    this.note(key, pacing.missesMax);
    if (Cause.hasDies(cause))
      this.#node.report(Cause.squash(cause), { during: "admission", tenant: key.tenant, id: key.id });
    return true;
  }

  forget(): void {
    this.#missed.clear();
  }

  shunned(): string[][] {
    this.#isDue = false;
    for (const [name, { at }] of this.#missed)
      if (at + pacing.lastRecheckMs <= this.#node.uptime()) this.#missed.delete(name);
    return [...this.#missed.values()].flatMap(({ key, count }) =>
      count < pacing.missesMax ? [] : [[key.tenant, key.kind, key.id]],
    );
  }

  /** A rollback notifies nobody, so what was missed is looked at again unasked. */
  againInMs(): number {
    return this.#isDue ? 0 : this.#missed.size > 0 ? pacing.lastRecheckMs : Infinity;
  }
}

type Counts = Record<"admitted" | "drawn" | "evicted" | "missed", number> & { readonly waits: number[] };

const leaseOf = ({ tenant, id, version }: Offer): Seen => ({ tenant, kind: "lease", id, version });

/** Takes the steps that a round has decided on, for all whose rows are as they were seen. */
export const letIn: (together: Together, decisions: Decisions, misses: Misses) => Fx<Counts> = Effect.fnUntraced(
  function* (together, { grants, evictions, tries }, misses) {
    const counts: Counts = { admitted: 0, drawn: 0, evicted: 0, missed: 0, waits: [] };
    const rowsOf = ({ waiter, offers }: Grant) => [waiter, ...offers.flatMap((offer) => (offer ? leaseOf(offer) : []))];
    const all = [...grants.flatMap(rowsOf), ...evictions, ...tries];
    if (all.length === 0) return counts;
    yield* together.lockIfFree(all);
    const asSeen = new Set(all.filter((seen) => together.held(seen)?.version === seen.version).map(fullKey));

    const isAtHand = (own: Seen, rows: readonly Seen[] = [own]) => {
      const isSo = rows.every((row) => asSeen.has(fullKey(row)));
      if (!isSo) misses.note(own);
      counts.missed += Number(!isSo);
      misses.inHand = isSo ? own : null;
      return isSo;
    };
    const tell = ({ tenant, kind, id }: Key, event: AnyEvent): Fx<void> =>
      together.unitOf(tenant).send({ kind, id, event });

    for (const grant of grants) {
      const { waiter, offers, host } = grant;
      if (!isAtHand(waiter, rowsOf(grant))) continue;
      const found: AwaitTurn["results"]["done"]["found"][number][] = [];
      for (const offer of offers) {
        const lease = offer && (together.held(leaseOf(offer)) as EntityOf<"lease">).context;
        const isSpare = offer !== null && lease?.pool !== undefined;
        if (isSpare) yield* tell(leaseOf(offer), { type: "drawn" });
        counts.drawn += Number(isSpare);
        found.push(isSpare ? { ref: lease.ref ?? "", host: lease.host } : (lease?.id ?? null));
      }
      counts.waits.push(together.unitOf(waiter.tenant).moment.now - (together.held(waiter)?.pending.call?.at ?? 0));
      yield* tell(waiter, { type: "awaitTurn.done", found, host } as AnyEvent);
      counts.admitted++;
    }
    for (const waiter of tries) if (isAtHand(waiter)) yield* tell(waiter, { type: "awaitRoom.done" });
    for (const lease of evictions) {
      if (!isAtHand(lease)) continue;
      yield* tell(lease, { type: "give_way" });
      counts.evicted++;
    }
    misses.inHand = null;

    if (counts.drawn > 0) yield* together.run(passResources, inherited(together));
    return counts;
  },
);

/** The leases that this round has made around resources that exist. */
function inherited({ units }: Together) {
  return [...units].flatMap(([tenant, { cascade }]) =>
    [...cascade.changes.values()].flatMap(({ before, after }) => {
      const lease = before === null && after.kind === "lease" ? (after as EntityOf<"lease">).context : null;
      return lease?.ref ? { tenant, lease: lease.id, driver: lease.terms.driver, ref: lease.ref } : [];
    }),
  );
}
