import { derivedId } from "../core/digest.ts";
import type { InLine } from "../core/entity.ts";

/** The lanes in which calls wait in line: for permits and kept sandboxes, and for a driver's capacity. */
export const lines = { turn: "turn", room: "room" } as const;

/** A lease that is wanted, and what one that could serve is filed under. */
export interface Want {
  readonly driver: string;
  readonly reuseKey: string | null;
  readonly spareKey: string | null;
}

/** All that a run or a lease asks for before it starts. It gets the whole of it at once, or none. */
export interface Demand extends InLine {
  /** Null for a pool, which counts against no tenant. */
  readonly agent: string | null;
  readonly host: string | null;
  readonly run: {
    readonly drivers: readonly string[];
    readonly isManaged: boolean;
    readonly hasCheckout: boolean;
  } | null;
  /** Null in the place of one that it has. */
  readonly leases: readonly (Want | null)[];
}

export function demand(asked: Omit<Demand, "lane" | "queue">): Demand {
  const { agent, host, run, leases } = asked;
  const queue = derivedId(
    "queue",
    agent,
    host,
    run,
    leases.map((want) => want?.driver),
  );
  return { lane: lines.turn, queue, ...asked };
}

/** A sandbox from a pool. */
export interface Spare {
  readonly ref: string;
  readonly host: string | null;
}

export type AwaitTurn = {
  params: Demand;
  results: {
    done: {
      /** For each want: the id of a kept lease to take, a spare, or null for a new one. */
      found: readonly (string | Spare | null)[];
      /** Under a limit on a node, the machine that it is now bound to. */
      host: string | null;
    };
  };
};

/** `notBefore` is null for one that has not been refused itself. */
export type AwaitRoom = { params: InLine & { notBefore: number | null }; results: { done: Record<never, never> } };

/** What an entity counts as. */
export interface Holding {
  readonly permit: "running" | "leases";
  /** Null for what counts against no tenant. */
  readonly agent: string | null;
  readonly host: string | null;
  readonly drivers: readonly string[];
  /** An idle lease gives way to a run that waits, and one that is leaving soon will have. */
  readonly use?: "idle" | "leaving" | undefined;
  /** The line from which it was let through, to find out whether its driver has room. */
  readonly tries?: string | undefined;
}

export function holding(held: Holding): string {
  return JSON.stringify(held);
}
