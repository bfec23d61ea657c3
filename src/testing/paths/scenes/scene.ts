import type { Entity, Message } from "../../../machines/core/entity.ts";
import type { ContextOf, Kind } from "../../../machines/core/protocols.ts";
import type { World } from "../world.ts";

/** The messages of one transaction. */
export type Command = Message | readonly Message[] | ((world: World) => Message | readonly Message[]);

/**
 * A setting in which one entity is driven through part of its chart. What other entities would tell it is sent as
 * commands, so that news can come at any moment, and their own calls stay unanswered.
 */
export interface Scene {
  readonly name: string;
  /** The entity that paths are about. */
  readonly kind: Kind;
  readonly id: string;
  /** The host has declared an arbiter and a last check. */
  readonly hooked?: true;
  /** There are limits, a pool, and a line for the capacity that `scarce` terms need. */
  readonly gated?: true;
  /** Another kind whose calls are answered. */
  readonly partner?: Kind;
  /** How many milliseconds late every timer is noticed. */
  readonly overslept?: number;
  readonly opening: Command;
  readonly commands: Readonly<Record<string, Command>>;
  /** What tells two entities in one state apart. Counters would make the graph endless, so they are left out. */
  readonly facets: (entity: Entity, world: World) => unknown;
}

/** Types a scene's facets by its kind. */
export function facets<K extends Kind>(
  _kind: K,
  pick: (context: ContextOf<K>, world: World) => unknown,
): Scene["facets"] {
  return ({ context }, world) => pick(context as ContextOf<K>, world);
}
