import * as Context from "effect/Context";
import type { Fx } from "../errors.ts";
import type { Calls, Interruption, Result } from "../machines/core/chart.ts";
import type { AnyEvent, Entity, InLine } from "../machines/core/entity.ts";

/** One attempt at an entity's call. */
export interface Attempt {
  readonly tenant: string;
  readonly id: string;
  /** The number of the claim that it is made under. A later claim has a higher one. */
  readonly epoch: number;
  /** The entity as the attempt begins, and its context. */
  readonly entity: Entity;
  readonly context: unknown;
  /** Set when an earlier attempt at this call was cut short, and may have been made. */
  readonly interrupted: Interruption | null;
  /** Whether the node's claim still stands. Ask again after any wait that comes before an outside call. */
  readonly isClaimed: () => boolean;
}

/** What is too large for a snapshot, by name. A name that is stored already keeps its body. */
export interface WithPayloads {
  readonly payloads?: Readonly<Record<string, unknown>> | undefined;
}

/** One handler for each of a machine's effects. A failure here is not the far side's answer: it restarts the actor. */
export type Handlers<C extends Calls> = {
  readonly [K in keyof C as C[K]["params"] extends InLine ? never : K]: (
    params: C[K]["params"],
    attempt: Attempt,
  ) => Fx<Result<C[K]> & WithPayloads>;
};

/** Something that calls need, and that this node has. */
export interface Need {
  readonly name: string;
  /** Its calls only wait for news. They have no cap, and a node that has no others is quiet. */
  readonly isPassive?: true;
  /** The tenants that may not use it. */
  readonly barred?: readonly string[];
}

/** Answers the calls that wait in line in some lanes, whatever their kinds, when their turns come. */
export interface Usher {
  readonly lanes: readonly string[];
  /** It wants a round even if nobody waits. */
  readonly hasChores: () => boolean;
  /** Its next round is to try again those whom it has been passing over. */
  readonly forgive: () => void;
  /** Lets in all whose turn has come. Says how long to wait for the next round, if nothing changes first. */
  readonly round: (formats: Readonly<Record<string, number>>) => Fx<number>;
}

/** All that a supervisor asks of a kind, beyond its chart. */
export interface HostedKind {
  readonly handlers?: Readonly<Record<string, (params: never, attempt: Attempt) => Fx<AnyEvent>>>;
  /** What this node can serve, as its settings now stand. */
  readonly needs?: () => readonly Need[];
  readonly usher?: Usher;
  /** Run by a supervisor as it starts, and whenever the shared settings have changed. */
  readonly tidy?: Fx<void>;
  /** Stores what other processes must know of this node. Run at start-up, and when its abilities change. */
  readonly declare?: Fx<void>;
  /** Removes what the kind keeps outside the database from before a time. Gives the oldest time that is left. */
  readonly prune?: (before: number) => Fx<number>;
}

/** The registered kinds, by name. */
export class Hosted extends Context.Service<Hosted, Readonly<Record<string, HostedKind>>>()("moorline/Hosted") {}
