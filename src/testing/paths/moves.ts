import { type ErrorCode, MoorlineError } from "../../errors.ts";
import { type AnyEvent, type Entity, keyOf, type Message } from "../../machines/core/entity.ts";
import { needs } from "../../machines/core/lanes.ts";
import { eventLabel } from "../../machines/core/timers.ts";
import { lineOf } from "../../machines/lease/rules.ts";
import { gates } from "../../machines/limit/gates.ts";
import { outcomesOf } from "./outcomes.ts";
import { scarce } from "./samples.ts";
import type { Command, Scene } from "./scenes/scene.ts";
import { deliver, fire, nextTimer, send, tell, type World } from "./world.ts";

/** One step of a path. Its label names it among all that can happen in one world. */
export type Move = { readonly label: string } & (
  | { readonly type: "command"; readonly messages: readonly Message[] }
  | { readonly type: "answer"; readonly entity: Entity; readonly outcome: string; readonly event: AnyEvent }
  | { readonly type: "wait"; readonly until: number }
);

interface Played {
  readonly world: World;
  readonly refusal: ErrorCode | null;
}

export function hooksOf({ hooked }: Scene): string[] {
  return hooked ? ["arbiter", "approveRemoval"] : [];
}

export function gatesOf({ gated }: Scene): string[] | undefined {
  return gated && [gates.limits, gates.pool(scarce.driver), gates.full(lineOf({ terms: scarce, host: null }))];
}

/** An errand that some other entity caused is done at once, and is no step of a path. */
export function isIncidental(scene: Scene, kind: string): boolean {
  return kind === "errand" && scene.kind !== "errand";
}

export function movesOf(scene: Scene, world: World, doubted: boolean): Move[] {
  const command = (label: string, given: Command): Move => ({
    type: "command",
    label,
    messages: [typeof given === "function" ? given(world) : given].flat(),
  });
  if (world.entities.size === 0) return [command(scene.name, scene.opening)];

  const speakers = [...world.entities.values()].filter(
    (entity) => keyOf(entity) === keyOf(scene) || entity.kind === scene.partner,
  );
  const timer = nextTimer(world);
  return [
    ...speakers.flatMap((entity) =>
      outcomesOf(world, entity, doubted).map(([outcome, event]): Move => {
        return {
          type: "answer",
          label: `${entity.kind}.${entity.pending.call?.type} ${outcome}`,
          entity,
          outcome,
          event,
        };
      }),
    ),
    ...(timer
      ? [
          {
            type: "wait",
            label: `${timer.entity.kind} ${eventLabel(timer.type)}`,
            until: timer.at + (scene.overslept ?? 0),
          } as const,
        ]
      : []),
    ...Object.entries(scene.commands).map(([label, given]) => command(label, given)),
  ];
}

/** Does what actors would do unasked: deliver messages, fire the timers that are due, and run incidental errands. */
function settle(scene: Scene, world: World): World {
  const entities = [...world.entities.values()];
  const sender = entities.find(({ pending }) => pending.outbox.length > 0);
  if (sender) return settle(scene, deliver(world, sender));
  const timer = nextTimer(world);
  if (timer && timer.at <= world.now) return settle(scene, fire(world, timer));
  // No node has the kind of a scene's made-up followers, so what is carried to them waits.
  const isServed = ({ pending }: Entity) => pending.call?.params.lane.startsWith(needs.kind("")) === false;
  const errand = entities.find((entity) => isIncidental(scene, entity.kind) && isServed(entity));
  return errand ? settle(scene, tell(world, errand, { type: "perform.done" })) : world;
}

/** Only a command may be refused. Any other refusal throws. */
export function play(scene: Scene, world: World, move: Move): Played {
  let next: World;
  if (move.type === "wait") next = { ...world, now: move.until };
  else if (move.type === "answer") next = tell(world, move.entity, move.event);
  else {
    try {
      next = send(world, move.messages);
    } catch (error) {
      if (error instanceof MoorlineError) return { world, refusal: error.code };
      throw error;
    }
  }
  return { world: settle(scene, next), refusal: null };
}
