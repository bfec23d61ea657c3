import { pacing } from "../../limits.ts";
import { Cascade } from "../../machines/core/cascade.ts";
import {
  type AnyEvent,
  type Entity,
  earliestTimer,
  keyOf,
  type Message,
  type Moment,
  type Ref,
} from "../../machines/core/entity.ts";
import type { Lifecycles } from "../../machines/core/lifecycle.ts";
import type { EntityOf, Kind } from "../../machines/core/protocols.ts";

export type Machines = Lifecycles;

/** One tenant's entities, in memory. Every change gives a new world, and a refusal throws. */
export interface World extends Moment {
  readonly machines: Machines;
  readonly entities: ReadonlyMap<string, Entity>;
}

export function find<K extends Kind>(world: World, kind: K, id: string): EntityOf<K> | undefined {
  return world.entities.get(keyOf({ kind, id })) as EntityOf<K> | undefined;
}

export function all<K extends Kind>(world: World, kind: K): EntityOf<K>[] {
  return [...world.entities.values()].filter((entity) => entity.kind === kind) as EntityOf<K>[];
}

/** Rows are loaded only as they are asked for, since what is already locked decides which messages must wait. */
function transact(world: World, locked: readonly Ref[], begin: (cascade: Cascade) => void): World {
  const cascade = new Cascade(world.machines);
  const load = (refs: readonly Ref[]) =>
    cascade.load(
      refs,
      refs.flatMap((ref) => world.entities.get(keyOf(ref)) ?? []),
    );
  load(locked);
  begin(cascade);
  for (let needed = cascade.advance(world); needed.length > 0; needed = cascade.advance(world)) load(needed);
  const entities = new Map(world.entities);
  for (const [key, { after }] of cascade.changes) entities.set(key, after);
  return { ...world, entities };
}

/** Applies messages in one transaction. */
export function send(world: World, messages: readonly Message[]): World {
  return transact(world, messages, (cascade) => messages.forEach((message) => cascade.post(message)));
}

export function tell(world: World, { kind, id }: Ref, event: AnyEvent): World {
  return send(world, [{ kind, id, event }]);
}

/** Delivers the oldest message in an entity's outbox. */
export function deliver(world: World, sender: Entity): World {
  const messages = sender.pending.outbox.slice(0, 1).map(({ message }) => message);
  return transact(world, [...messages, sender], (cascade) =>
    cascade.deliver(sender, world.now + pacing.undeliverableMs),
  );
}

interface Timer {
  readonly entity: Entity;
  readonly type: string;
  readonly at: number;
}

export function nextTimer(world: World): Timer | undefined {
  let next: Timer | undefined;
  for (const entity of world.entities.values()) {
    const timer = earliestTimer(entity.pending);
    if (timer !== null && timer.at < (next?.at ?? Infinity)) next = { entity, ...timer };
  }
  return next;
}

/** Lets time pass until a timer is due, and fires it. */
export function fire(world: World, { entity, type, at }: Timer): World {
  return tell({ ...world, now: Math.max(world.now, at) }, entity, { type });
}
