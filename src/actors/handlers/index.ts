import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Tracer from "effect/Tracer";
import { Config } from "../../config.ts";
import type { MoorlineError } from "../../errors.ts";
import type { AnyEvent, Kind } from "../../machines/core/entity.ts";
import type { Protocols } from "../../machines/protocols.ts";
import { Database } from "../../sql/database.ts";
import { reconnecting } from "../../sql/patience.ts";
import type { Stage } from "../actor.ts";
import { callDuration } from "../metrics.ts";
import { Node } from "../node.ts";
import { errandHandlers } from "./errand.ts";
import type { Handlers, Occasion, Toolbox } from "./handler.ts";
import { handoverHandlers } from "./handover.ts";
import { leaseHandlers } from "./lease.ts";
import { runHandlers } from "./run.ts";
import { sweepHandlers } from "./sweep.ts";
import { workspaceHandlers } from "./workspace.ts";

/** An effect that is missing here, or a result that its machine does not know, is a compile error. */
function handlersFor(tools: Toolbox): { readonly [K in Kind]: Handlers<Protocols[K]["calls"]> } {
  return {
    task: {},
    run: runHandlers(tools),
    monitor: {},
    handover: handoverHandlers(tools),
    source: {},
    workspace: workspaceHandlers(tools),
    lease: leaseHandlers(tools),
    sweep: sweepHandlers(tools),
    errand: errandHandlers(tools),
  };
}

type AnyHandler = (params: unknown, occasion: Occasion) => Effect.Effect<AnyEvent, MoorlineError>;

const whileDatabaseIsAway = {
  while: (error: MoorlineError) => error.retryable || error.code === "outcome_unknown",
  schedule: reconnecting,
};

/** Makes an entity's call, and names its result as the event that the machine expects. */
export const makePerformer: Effect.Effect<Stage["perform"], never, Config | Database | Node> = Effect.gen(function* () {
  const tools = { config: yield* Config, database: yield* Database, node: yield* Node };
  const handlers = handlersFor(tools) as Record<Kind, Record<string, AnyHandler | undefined>>;
  const services = yield* Effect.context<never>();
  // The default tracer exports nothing, so its spans would be pure cost.
  const isTraced = (yield* Effect.tracer) !== Tracer.nativeTracer;

  return (claim, call) => {
    const { tenant, kind, id, doubt, context } = claim;
    const name = `${kind}.${call.type}`;
    const handler = handlers[kind][call.type];
    if (handler === undefined) return Effect.die(new Error(`there is no handler for ${name}`));
    const startedAt = performance.now();
    const isClaimed = () => performance.now() < claim.deadline;
    const attempt = Effect.suspend(() => handler(call.params, { tenant, id, context, doubt, isClaimed }));
    const answered = Effect.catchIf(attempt, whileDatabaseIsAway.while, () =>
      Effect.retry(attempt, whileDatabaseIsAway),
    );
    const performed = Effect.map(answered, (result) => {
      callDuration(name, result.type).updateUnsafe(performance.now() - startedAt, services);
      return { ...result, type: `${call.type}.${result.type}` };
    });
    return isTraced
      ? Effect.withSpan(performed, name, { attributes: { tenant, id }, captureStackTrace: false })
      : performed;
  };
});

/** What the supervisor makes its calls through. Path tests wrap it, to script a result or to crash around a call. */
export const Performer: Context.Reference<(perform: Stage["perform"]) => Stage["perform"]> = Context.Reference(
  "moorline/Performer",
  {
    defaultValue: () => (perform: Stage["perform"]) => perform,
  },
);
