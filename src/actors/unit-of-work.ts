import * as Effect from "effect/Effect";
import type { Fx } from "../errors.ts";
import { MoorlineError, refusal } from "../errors.ts";
import { Cascade } from "../machines/core/cascade.ts";
import type { Message, Moment, Ref } from "../machines/core/entity.ts";
import { keyOf } from "../machines/core/entity.ts";
import type { Lifecycles } from "../machines/core/lifecycle.ts";
import type { EntityOf, Kind } from "../machines/core/protocols.ts";
import { unreadableError } from "../machines/core/snapshot.ts";
import type { ChangedRow } from "../sql/commit-rows.ts";
import type { Receipt } from "../sql/receipts.ts";
import type { Fence, Payload } from "../sql/routines/write.ts";
import type { Settings } from "../sql/settings.ts";
import type { Run } from "../sql/statement.ts";
import type { Load } from "./loading.ts";
import { toRow } from "./rows.ts";

/** Reads without locking. */
export interface Reader {
  readonly tenant: string;
  readonly lifecycles: Lifecycles;
  readonly run: Run;
  readonly load: Load;
}

export type Asked = Ref & { readonly ensure?: boolean };

/** What machine code throws on purpose is a refusal, and anything else is a defect. */
function failureOf(error: unknown): Fx<never> {
  return error instanceof MoorlineError ? Effect.fail(error) : Effect.die(error);
}

/** Runs machine code. */
export function deciding<A>(decide: () => A): Fx<A> {
  return Effect.suspend(() => {
    try {
      return Effect.succeed(decide());
    } catch (error) {
      return failureOf(error);
    }
  });
}

/**
 * What one command, or one actor's step, reads and decides. Nothing is written until it is over, so a refusal has
 * nothing to undo. Its code cannot tell whether rows are locked as it asks for them, or checked as they are written,
 * and it may be run more than once.
 */
export abstract class UnitOfWork implements Reader {
  readonly tenant: string;
  readonly lifecycles: Lifecycles;
  readonly cascade: Cascade;
  abstract readonly run: Run;
  abstract readonly load: Load;
  /** As of the latest read. */
  moment: Moment = { now: 0, hooks: [] };
  /** An actor names the entity that it has claimed. */
  claimed: { readonly ref: Ref; readonly fence: Fence } | undefined;
  readonly receipts: Receipt[] = [];
  readonly #payloads: (Ref & { readonly name: string; readonly body: string })[] = [];

  constructor(lifecycles: Lifecycles, tenant: string) {
    this.tenant = tenant;
    this.lifecycles = lifecycles;
    this.cascade = new Cascade(lifecycles);
  }

  /** Loads entities, with their leaders, into the cascade. */
  protected abstract acquire(asked: readonly Asked[]): Fx<void>;

  /** The answer that was stored under a key. The task must be held. */
  abstract receipt(task: string, key: string): Fx<string | null>;

  abstract settings(): Fx<Settings>;

  /** Takes hold of whichever of these, all of one rank, are not yet held. `ensure` is for one that may be made. */
  lock(refs: readonly Asked[]): Fx<void> {
    return Effect.suspend(() => {
      const asked = refs.filter((ref) => this.cascade.held(ref) === undefined);
      return asked.length === 0 ? Effect.void : this.acquire(asked);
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
    return Effect.suspend(() => {
      const asked: Asked[] = [];
      for (const message of messages) {
        const { kind, id, fresh, create } = message;
        if (!fresh && this.cascade.held(message) === undefined) asked.push({ kind, id, ensure: create !== undefined });
      }
      const apply = () => {
        for (const message of messages) this.cascade.post(message);
        return this.#advance();
      };
      return asked.length === 0 ? apply() : Effect.flatMap(this.acquire(asked), apply);
    });
  }

  /** Every step comes through here, so it does without a generator. */
  #advance(): Fx<void> {
    try {
      const needed = this.cascade.advance(this.moment);
      return needed.length === 0 ? Effect.void : Effect.flatMap(this.acquire(needed), () => this.#advance());
    } catch (error) {
      return failureOf(error);
    }
  }

  changed(ref: Ref): boolean {
    return this.cascade.changes.has(keyOf(ref));
  }

  /** The entity must change in this unit too. */
  storePayload({ kind, id }: Ref, name: string, body: string): void {
    this.#payloads.push({ kind, id, name, body });
  }

  storeReceipt(task: string, key: string, answer: string): void {
    this.receipts.push({ tenant: this.tenant, task, key, answer });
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

  /** Every change as it is stored, by its entity's key. */
  protected changedRows(): Map<string, ChangedRow> {
    const payloads = this.#payloadsByEntity();
    const claimed = this.claimed && keyOf(this.claimed.ref);
    const rows = new Map<string, ChangedRow>();
    for (const [key, change] of this.cascade.changes) {
      const row = toRow(
        this.lifecycles,
        this.tenant,
        change,
        this.moment.now,
        key === claimed ? this.claimed?.fence : undefined,
      );
      row.payloads = payloads.get(key);
      rows.set(key, row);
    }
    return rows;
  }
}
