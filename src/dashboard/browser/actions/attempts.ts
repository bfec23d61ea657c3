import { type Signal, signal } from "@preact/signals";
import type { Action, Ref } from "../server/answers.ts";
import { asFailure, type Failure, get, post } from "../server/request.ts";

/** A command to send. Its verb is also the event by which the target's journal records it. */
export interface Order {
  readonly verb: Action | "signal";
  readonly target: Ref;
  /** Tells its entry in the journal from those of others who send the same. */
  readonly key?: string | undefined;
  readonly route: string;
  readonly input: object;
}

/** What is known of a command that the operator has given. */
export interface Attempt extends Pick<Order, "verb" | "target" | "key"> {
  readonly number: number;
  /** `withdrawn` means that its question was closed, because the target changed. */
  readonly phase: "pending" | "answered" | "failed" | "withdrawn";
  /** Where the journal stood before it was sent. Without this, it was not sent. */
  readonly version?: number;
  readonly unchanged?: boolean;
  readonly failure?: Failure;
}

/** The latest attempt on each entity, until it is dismissed. */
export const attempts: Signal<readonly Attempt[]> = signal([]);
let made = 0;

const isOn = ({ target }: Attempt, { kind, id }: Ref) => target.kind === kind && target.id === id;

export function dismiss({ number }: Attempt): void {
  attempts.value = attempts.value.filter((each) => each.number !== number);
}

function note(attempt: Attempt): void {
  attempts.value = [...attempts.value.filter((each) => !isOn(each, attempt.target)), attempt];
}

/** The verb of the command that is on its way to an entity, if one is. */
export function pendingOn(target: Ref): Order["verb"] | undefined {
  return attempts.value.find((each) => isOn(each, target) && each.phase === "pending")?.verb;
}

export function withdraw(verb: Action, target: Ref): void {
  note({ number: ++made, verb, target, phase: "withdrawn" });
}

/**
 * Sends a command, unless one is on its way to the same entity, and says whether it was accepted. The journal's
 * place is noted first, so that it can tell later what came of the command, even if the answer is lost.
 */
export async function attempt({ verb, target, key, route, input }: Order): Promise<boolean> {
  if (pendingOn(target) !== undefined) return false;
  let known: Attempt = { number: ++made, verb, target, key, phase: "pending" };
  note(known);
  try {
    const { items } = await get("journal", { kind: target.kind, id: target.id, limit: 1 });
    known = { ...known, version: items[0]?.version ?? 0 };
    const { unchanged } = await post(route, input);
    note({ ...known, phase: "answered", unchanged });
    return true;
  } catch (error) {
    note({ ...known, phase: "failed", failure: asFailure(error) });
    return false;
  }
}
