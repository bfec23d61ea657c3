import * as Effect from "effect/Effect";
import type { Fx } from "../errors.ts";
import { MoorlineError, refusal } from "../errors.ts";
import { Cascade } from "../machines/core/cascade.ts";
import { keyOf, type Message, type Moment, type Ref } from "../machines/core/entity.ts";
import type { Lifecycles } from "../machines/core/lifecycle.ts";
import type { EntityOf, Kind } from "../machines/core/protocols.ts";
import { unreadableError } from "../machines/core/snapshot.ts";
import { dropPlaceholder } from "../sql/reads.ts";
import { readReceipt, storeReceipt } from "../sql/receipts.ts";
import { type LockInput, lock } from "../sql/routines/lock.ts";
import { type Fence, type Payload, type WriteRow, write } from "../sql/routines/write.ts";
import type { Key, Run } from "../sql/statement.ts";
import { fromRow, toRow } from "./rows.ts";

/** Enough to find out later whether a transaction committed. */
export type Witness = Key & { readonly xid: string; readonly version: number };

/** Runs machine code. What it throws on purpose is a refusal, and anything else is a defect. */
export function deciding<A>(decide: () => A): Fx<A> {
  return Effect.suspend(() => {
    try {
      return Effect.succeed(decide());
    } catch (error) {
      return error instanceof MoorlineError ? Effect.fail(error) : Effect.die(error);
    }
  });
}

/**
 * One command's, or one actor step's, reading and writing within a transaction. Rows are locked as they are needed
 * and nothing is written until `flush`, so a refusal has nothing to undo and needs no savepoint.
 */
export class UnitOfWork {
  readonly tenant: string;
  readonly run: Run;
  readonly lifecycles: Lifecycles;
  readonly cascade: Cascade;
  /** As of the latest lock. */
  moment: Moment = { now: 0, hooks: [] };
  #timeouts: LockInput["timeouts"];
  readonly #placeholders: Ref[] = [];
  readonly #payloads: (Ref & { readonly name: string; readonly body: string })[] = [];
  readonly #receipts: { readonly task: string; readonly key: string; readonly answer: string }[] = [];

  constructor(lifecycles: Lifecycles, tenant: string, run: Run, timeouts?: LockInput["timeouts"]) {
    this.lifecycles = lifecycles;
    this.cascade = new Cascade(lifecycles);
    this.tenant = tenant;
    this.run = run;
    this.#timeouts = timeouts;
  }

  /** Locks whichever of these, all of one rank, are not yet held. */
  lock(refs: readonly (Ref & { readonly ensure?: boolean })[]): Fx<void> {
    return Effect.suspend(() => {
      const asked = refs.filter((ref) => this.cascade.held(ref) === undefined);
      if (asked.length === 0) return Effect.void;
      const timeouts = this.#timeouts;
      this.#timeouts = undefined;
      const input = {
        tenant: this.tenant,
        refs: asked.map(({ kind, id, ensure }) => ({ kind, id, ensure })),
        timeouts,
      };
      return Effect.map(this.run(lock, input), ({ now, hooks, rows }) => {
        this.moment = { now, hooks: hooks ?? [] };
        this.cascade.load(
          asked,
          (rows ?? []).filter(({ version }) => version > 0).map((row) => fromRow(this.lifecycles, row)),
        );
        this.#placeholders.push(...asked.filter((ref) => ref.ensure && this.cascade.held(ref) === null));
      });
    });
  }

  /** Locks an entity and returns it as it now stands in this unit, or null if there is none. */
  find<K extends Kind>(kind: K, id: string, ensure = false): Fx<EntityOf<K> | null> {
    return Effect.flatMap(this.lock([{ kind, id, ensure }]), () => {
      const held = this.cascade.held({ kind, id }) ?? null;
      if (held !== null && "unreadable" in held) return Effect.fail(unreadableError(held));
      return Effect.succeed(held as EntityOf<K> | null);
    });
  }

  get<K extends Kind>(kind: K, id: string): Fx<EntityOf<K>> {
    return Effect.flatMap(this.find(kind, id), (entity) =>
      entity === null ? Effect.fail(refusal("not_found", `there is no ${kind} ${id}`)) : Effect.succeed(entity),
    );
  }

  /** Applies messages, and all that follows from them. */
  send(...messages: readonly Message[]): Fx<void> {
    const entries = messages.filter(({ fresh }) => !fresh);
    return Effect.gen({ self: this }, function* () {
      yield* this.lock(entries.map(({ kind, id, create }) => ({ kind, id, ensure: create !== undefined })));
      for (const message of messages) this.cascade.post(message);
      for (;;) {
        const needed = yield* deciding(() => this.cascade.advance(this.moment));
        if (needed.length === 0) return;
        yield* this.lock(needed);
      }
    });
  }

  changed(ref: Ref): boolean {
    return this.cascade.changes.has(keyOf(ref));
  }

  /** The entity must change in this unit too. */
  storePayload({ kind, id }: Ref, name: string, body: string): void {
    this.#payloads.push({ kind, id, name, body });
  }

  /** The answer that was stored under a key. The task must be locked. */
  receipt(task: string, key: string): Fx<string | null> {
    return this.run(readReceipt, { tenant: this.tenant, task, key });
  }

  storeReceipt(task: string, key: string, answer: string): void {
    this.#receipts.push({ task, key, answer });
  }

  /** Each entity's new payloads. A copy of one that is not yet stored is made here. */
  #payloadsByEntity(): Map<string, Payload[]> {
    const payloads = new Map<string, Payload[]>();
    const add = (ref: Ref, payload: Payload) => {
      if (!this.changed(ref)) throw new Error(`${keyOf(ref)} is given a payload, and has not changed`);
      payloads.set(keyOf(ref), [...(payloads.get(keyOf(ref)) ?? []), payload]);
    };
    for (const { name, body, ...ref } of this.#payloads) add(ref, { name, body });
    for (const { kind, name, from, to } of this.cascade.copies) {
      const unstored = payloads.get(keyOf({ kind, id: from }))?.find((payload) => payload.name === name);
      add({ kind, id: to }, unstored ?? { name, source: from });
    }
    return payloads;
  }

  /**
   * Writes every change in one statement, and then the receipts. An actor names the row that it has claimed.
   * There is no witness if no entity changed.
   */
  flush(claimed?: { readonly ref: Ref; readonly fence: Fence }): Fx<Witness | null> {
    return Effect.gen({ self: this }, function* () {
      const { tenant, moment } = this;
      const payloads = this.#payloadsByEntity();
      const rows = Array.from(this.cascade.changes, ([key, change]) => ({
        ...toRow(
          this.lifecycles,
          tenant,
          change,
          moment.now,
          claimed && key === keyOf(claimed.ref) ? claimed.fence : undefined,
        ),
        payloads: payloads.get(key),
      }));
      const witness = yield* this.#write(rows);
      for (const receipt of this.#receipts) yield* this.run(storeReceipt, { tenant, ...receipt });
      return witness;
    });
  }

  #write(rows: readonly WriteRow[]): Fx<Witness | null> {
    const [first] = rows;
    if (first === undefined) return Effect.as(this.abandon(), null);
    const { tenant, kind, id, version } = first;
    return Effect.flatMap(this.run(write, rows), ({ refused, xid }) =>
      refused.length > 0
        ? Effect.fail(refusal("transaction_conflict", "an entity changed, or its claim was lost; run it again"))
        : Effect.succeed({ tenant, kind, id, version, xid }),
    );
  }

  /** Takes back the placeholders, which are all that a unit writes before `flush`. */
  abandon(): Fx<void> {
    return Effect.forEach(
      this.#placeholders.splice(0),
      ({ kind, id }) => this.run(dropPlaceholder, { tenant: this.tenant, kind, id }),
      {
        discard: true,
      },
    );
  }
}
