import { refusal } from "../../errors.ts";
import { limits, pacing } from "../../limits.ts";
import type { PayloadCopy } from "./chart.ts";
import type { Pending } from "./entity.ts";
import { type AnyEvent, type Entity, keyOf, type Message, type Moment, type Ref } from "./entity.ts";
import type { Lifecycles } from "./lifecycle.ts";
import { isHistory, type Lifecycle, unborn } from "./lifecycle.ts";
import type { Unreadable } from "./snapshot.ts";
import { unknownKind, unreadableError, upgraded } from "./snapshot.ts";
import { accepts, step } from "./step.ts";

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

/**
 * One event and all that follows from it in the same transaction. It does no I/O: `advance` names the rows that it
 * needs next, in lock order, and whoever drives it locks them and calls `load`.
 */
export class Cascade {
  readonly changes = new Map<string, Change>();
  readonly copies: PayloadCopy[] = [];
  readonly #lifecycles: Lifecycles;
  readonly #held = new Map<string, Entity | Unreadable | null>();
  /** Messages still to apply, by the rank of their target. */
  readonly #queues: { readonly message: Message; readonly sender: Ref | null }[][] = [];
  #sent = 0;

  constructor(lifecycles: Lifecycles) {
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
    const lifecycle = this.#lifecycles[message.kind];
    if (lifecycle === undefined) this.#held.set(keyOf(message), unknownKind(message));
    else if (message.fresh) this.load([message], []);
    (this.#queues[lifecycle?.rank ?? 0] ??= []).push({ message, sender });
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
  setOutbox(ref: Ref, change: (outbox: Pending["outbox"]) => Pending["outbox"]): void {
    this.#setPending(ref, { outbox: change((this.held(ref) as Entity).pending.outbox) });
  }

  /** Why this process cannot apply a message, or null if it can. Its target must have been loaded. */
  obstacleTo(message: Message): Unreadable | null {
    const { kind, id, format = 1 } = message;
    const [lifecycle, found] = [this.#lifecycles[kind], this.held(message)];
    if (lifecycle === undefined) return unknownKind(message);
    // It would be taken for pruned, and the message dropped.
    if (found === undefined) throw new Error(`${kind} ${id} has not been loaded`);
    if (found) return "unreadable" in found ? found : null;
    return format > lifecycle.format ? { kind, id, unreadable: "newer", why: "newer code is making it" } : null;
  }

  #setPending(ref: Ref, change: Partial<Pending>): void {
    const before = this.held(ref) as Entity;
    const version = this.changes.has(keyOf(ref)) ? before.version : before.version + 1;
    this.#record(before, { ...before, version, pending: { ...before.pending, ...change } }, null);
  }

  #apply(message: Message, sender: Ref | null, moment: Moment): void {
    const obstacle = this.obstacleTo(message);
    if (obstacle !== null) {
      if (sender === null) throw unreadableError(obstacle);
      // The sender goes on, and keeps the message until its target can be read.
      return this.#defer(sender, message, moment);
    }
    const lifecycle = this.#lifecycles[message.kind] as Lifecycle;
    const found = this.held(message) as Entity | null;
    if (found === null && message.create === undefined) {
      // News for an entity that has been pruned is dropped. A command for one is refused.
      if (sender !== null) return message.orElse && this.post(message.orElse, sender);
      throw refusal("not_found", `there is no ${message.kind} ${message.id}`);
    }

    const before = found ?? unborn(lifecycle, message.id, message.create);
    if (!message.patient) this.#step(lifecycle, before, message.event, moment);
    else if (!isHistory(lifecycle, before))
      this.#setPending(message, { inbox: [...(before.pending.inbox ?? []), message.event] });
    this.#emptyInbox(lifecycle, message, moment);
  }

  #emptyInbox(lifecycle: Lifecycle, ref: Ref, moment: Moment): void {
    const entity = this.held(ref) as Entity | null;
    const [event, ...rest] = entity?.pending.inbox ?? [];
    if (entity === null || event === undefined || !accepts(lifecycle, entity, event, moment)) return;
    this.#setPending(ref, { inbox: rest.length === 0 ? undefined : rest });
    this.#step(lifecycle, this.held(ref) as Entity, event, moment);
    this.#emptyInbox(lifecycle, ref, moment);
  }

  #step(lifecycle: Lifecycle, before: Entity, event: AnyEvent, moment: Moment): void {
    const { entity, messages, copies } = step(lifecycle, before, event, moment);
    const { notices, unjournalled } = lifecycle;
    if (entity !== before) {
      const entry = { version: entity.version, at: moment.now, event, state: lifecycle.position(entity.state).name };
      this.#record(before.version === 0 ? null : before, entity, unjournalled?.includes(event.type) ? null : entry);
    }
    this.copies.push(...copies);
    for (const message of messages) this.#send(entity, message, moment);
    if (notices === undefined) return;
    if (before.version === 0) this.#send(entity, notices.made(entity), moment);
    if (isHistory(lifecycle, entity) && !isHistory(lifecycle, before)) this.#send(entity, notices.over(entity), moment);
  }

  #send(sender: Entity, message: Message, moment: Moment): void {
    if (this.#mayApplyNow(sender, message)) this.post(message, sender);
    else this.#defer(sender, message, moment);
  }

  /** A message goes in this transaction unless that would take a lock out of order, or overtake an earlier one. */
  #mayApplyNow(sender: Entity, message: Message): boolean {
    const { outbox } = (this.held(sender) as Entity).pending;
    if (outbox.some((earlier) => keyOf(earlier.message) === keyOf(message))) return false;
    const [from, to] = [this.#lifecycles[sender.kind] as Lifecycle, this.#lifecycles[message.kind]];
    if (to === undefined) return false;
    if (message.fresh || this.held(message) || to.rank > from.rank) return true;
    // Its leader is locked, and with it all else that shares that lock. Another leader is not.
    const leader = from.leader?.(sender.context);
    return leader !== undefined && to.rank === from.rank && (!to.leads || message.id === leader.id);
  }

  /** It goes to the back of the outbox, but waits for what has been put off only if that is for the same target. */
  #defer(sender: Ref, message: Message, { now }: Moment): void {
    const format = message.create && (message.format ?? this.#lifecycles[message.kind]?.format);
    this.setOutbox(sender, (outbox) => {
      const at = Math.max(now, ...outbox.flatMap((other) => (keyOf(other.message) === keyOf(message) ? other.at : [])));
      const place = outbox.findLastIndex((other) => other.at <= at + pacing.clockLagMsMax) + 1;
      return outbox.toSpliced(place, 0, { message: format ? { ...message, format } : message, at });
    });
  }

  /**
   * Takes the oldest message out of a held entity's outbox, and posts it. Its target must have been loaded.
   * If this process cannot apply it, all that is for that target is put off until `laterAt`, and the reason is returned.
   */
  deliver(sender: Ref, laterAt: number): Unreadable | null {
    const [entry] = (this.held(sender) as Entity).pending.outbox;
    if (entry === undefined) return null;
    const { message } = entry;
    const obstacle = this.obstacleTo(message);
    const isHeldUp = (other: typeof entry) => keyOf(other.message) === keyOf(message);
    this.setOutbox(sender, (outbox) =>
      obstacle === null
        ? outbox.slice(1)
        : [
            ...outbox.filter((other) => !isHeldUp(other)),
            ...outbox.filter(isHeldUp).map((other) => ({ ...other, at: laterAt })),
          ],
    );
    if (obstacle !== null || !(this.held(message) || message.create)) return obstacle;
    const lifecycle = this.#lifecycles[message.kind] as Lifecycle;
    const stored = { state: lifecycle.initialState, context: message.create };
    const create = this.held(message)
      ? undefined
      : (upgraded(lifecycle, message.format ?? 1, stored).context as object);
    this.post({ ...message, create });
    return null;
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
