import { type MoorlineError, refusal } from "../../errors.ts";
import { limits } from "../../limits.ts";
import type { PayloadCopy } from "./chart.ts";
import { type AnyEvent, type Entity, type Kind, keyOf, type Message, type Moment, type Ref, ranks } from "./entity.ts";
import { type Lifecycle, stateName, unborn } from "./lifecycle.ts";
import type { Unreadable } from "./snapshot.ts";
import { step } from "./step.ts";

interface JournalEntry {
  readonly version: number;
  readonly at: number;
  readonly event: AnyEvent;
  /** The state that the event led to. */
  readonly state: string;
}

export interface Change {
  /** Null for an entity that has no row yet. */
  readonly before: Entity | null;
  readonly after: Entity;
  readonly journal: readonly JournalEntry[];
}

export function unreadableError({ kind, id, unreadable }: Unreadable): MoorlineError {
  const why = unreadable === "newer" ? "was written by a newer Moorline; upgrade this one" : "has a corrupt snapshot";
  return refusal("unreadable", `${kind} ${id} ${why}`);
}

/**
 * One event and all that follows from it in the same transaction. It does no I/O: `advance` names the rows that it
 * needs next, in lock order, and whoever drives it locks them and calls `load`.
 */
export class Cascade {
  readonly changes = new Map<string, Change>();
  readonly copies: PayloadCopy[] = [];
  readonly #lifecycles: Readonly<Record<Kind, Lifecycle>>;
  readonly #held = new Map<string, Entity | Unreadable | null>();
  /** Messages still to apply, by the rank of their target. */
  readonly #queues: { readonly message: Message; readonly sender: Ref | null }[][] = [];
  #sent = 0;

  constructor(lifecycles: Readonly<Record<Kind, Lifecycle>>) {
    this.#lifecycles = lifecycles;
  }

  /** Records that `asked` are locked, and what was found. An entity that is already held keeps its changes. */
  load(asked: readonly Ref[], found: readonly (Entity | Unreadable)[]): void {
    for (const entity of found) if (!this.#held.get(keyOf(entity))) this.#held.set(keyOf(entity), entity);
    for (const ref of asked) if (!this.#held.has(keyOf(ref))) this.#held.set(keyOf(ref), null);
  }

  /** Undefined if it has not been loaded, null if it does not exist. */
  held(ref: Ref): Entity | Unreadable | null | undefined {
    return this.#held.get(keyOf(ref));
  }

  post(message: Message, sender: Ref | null = null): void {
    if (++this.#sent > limits.messagesPerStepMax) {
      throw refusal("limit_exceeded", `one command may reach at most ${limits.messagesPerStepMax} entities`);
    }
    if (message.fresh) this.load([message], []);
    (this.#queues[ranks[message.kind]] ??= []).push({ message, sender });
  }

  /** Applies messages until none is left, and returns nothing; or until it needs rows, and returns them. */
  advance(moment: Moment): Ref[] {
    for (;;) {
      const queue = this.#queues.find((waiting) => waiting?.length);
      const next = queue?.[0];
      if (queue === undefined || next === undefined) return [];
      if (this.held(next.message) === undefined) {
        return queue.flatMap(({ message: { kind, id } }) =>
          this.held({ kind, id }) === undefined ? { kind, id } : [],
        );
      }
      queue.shift();
      this.#apply(next.message, next.sender, moment);
    }
  }

  /** Rewrites a held entity's outbox. That is bookkeeping, so it takes no transition and is not journalled. */
  setOutbox(ref: Ref, change: (outbox: Entity["pending"]["outbox"]) => Entity["pending"]["outbox"]): void {
    const before = this.held(ref) as Entity;
    const pending = { ...before.pending, outbox: change(before.pending.outbox) };
    const version = this.changes.has(keyOf(ref)) ? before.version : before.version + 1;
    this.#record(before, { ...before, version, pending }, null);
  }

  #apply(message: Message, sender: Ref | null, moment: Moment): void {
    const lifecycle = this.#lifecycles[message.kind];
    const found = this.held(message) ?? null;
    if (found !== null && "unreadable" in found) {
      if (sender === null) throw unreadableError(found);
      // The sender goes on, and keeps the message until its target can be read again.
      return this.#defer(sender, message, moment);
    }
    if (found === null && message.create === undefined) {
      // News for an entity that has been pruned is dropped. A command for one is refused.
      if (sender !== null) return message.orElse && this.post(message.orElse, sender);
      throw refusal("not_found", `there is no ${message.kind} ${message.id}`);
    }

    const before = found ?? unborn(lifecycle, message.id, message.create);
    const { entity, messages, copies } = step(lifecycle, before, message.event, moment);
    if (entity !== before) {
      const entry = { version: entity.version, at: moment.now, event: message.event, state: stateName(entity.state) };
      this.#record(found, entity, lifecycle.unjournalled?.includes(message.event.type) ? null : entry);
    }
    this.copies.push(...copies);
    for (const outgoing of messages) {
      if (this.#mayApplyNow(entity, outgoing)) this.post(outgoing, entity);
      else this.#defer(entity, outgoing, moment);
    }
  }

  /** A message goes in this transaction unless that would take a lock out of order, or overtake an earlier one. */
  #mayApplyNow(sender: Entity, message: Message): boolean {
    const { outbox } = (this.held(sender) as Entity).pending;
    if (outbox.some((earlier) => keyOf(earlier.message) === keyOf(message))) return false;
    if (message.fresh || this.held(message) || ranks[message.kind] > ranks[sender.kind]) return true;
    const family = this.#lifecycles[sender.kind].task?.(sender.context);
    return family !== undefined && (message.kind !== "task" || message.id === family);
  }

  #defer(sender: Ref, message: Message, { now }: Moment): void {
    this.setOutbox(sender, (outbox) => [...outbox, { message, at: now }]);
  }

  #record(before: Entity | null, after: Entity, entry: JournalEntry | null): void {
    const key = keyOf(after);
    const earlier = this.changes.get(key) ?? { before, journal: [] };
    this.changes.set(key, {
      before: earlier.before,
      after,
      journal: entry ? [...earlier.journal, entry] : earlier.journal,
    });
    this.#held.set(key, after);
  }
}
