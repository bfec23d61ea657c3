import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Tracer from "effect/Tracer";
import type { Fx } from "../errors.ts";
import { isPassing } from "../errors.ts";
import type { AnyEvent, Call } from "../machines/core/entity.ts";
import { reconnecting } from "../sql/patience.ts";
import { Actor } from "./actor.ts";
import { Hosted } from "./hosted.ts";
import { recordCall } from "./metrics.ts";

/** Makes an actor's call, and names its result as the event that the machine expects. */
export type Perform = (actor: Actor, call: Call) => Fx<AnyEvent>;

const whileDatabaseIsAway = { while: isPassing, schedule: reconnecting };

export const makePerformer: Effect.Effect<Perform, never, Hosted> = Effect.gen(function* () {
  const hosted = yield* Hosted;
  const services = yield* Effect.context<never>();
  // The default tracer exports nothing, so its spans would be pure cost.
  const isTraced = (yield* Effect.tracer) !== Tracer.nativeTracer;

  return (actor, call) => {
    const objection = actor.objectionTo(call);
    if (objection !== null) return Effect.succeed(objection);
    const { tenant, kind, id } = actor.claim;
    const name = `${kind}.${call.type}`;
    const handler = hosted[kind]?.handlers?.[call.type];
    if (handler === undefined) return Effect.die(new Error(`there is no handler for ${name}`));
    const attempt = actor.attemptAt(call);
    const asked = Effect.suspend(() => handler(call.params as never, attempt));
    const answered = Effect.catchIf(asked, whileDatabaseIsAway.while, () => Effect.retry(asked, whileDatabaseIsAway));
    const startedAt = actor.uptime();
    const performed = Effect.map(answered, (result) => {
      recordCall(name, result.type, actor.uptime() - startedAt, services);
      return { ...result, type: `${call.type}.${result.type}` };
    });
    return isTraced
      ? Effect.withSpan(performed, name, { attributes: { tenant, id }, captureStackTrace: false })
      : performed;
  };
});

/** What the supervisor makes its calls through. Path tests wrap it, to script a result or to crash around a call. */
export const Performer: Context.Reference<(perform: Perform) => Perform> = Context.Reference("moorline/Performer", {
  defaultValue: () => (perform: Perform) => perform,
});

/** Whether calls that wait in line are left to their ushers. Path tests have actors take them, to script their answers. */
export const Ushering: Context.Reference<boolean> = Context.Reference("moorline/Ushering", {
  defaultValue: () => true,
});
