import * as Effect from "effect/Effect";
import * as Scope from "effect/Scope";
import { type Moorline, runtimeOf } from "../api/promises.ts";
import { Moorline as Service } from "../api/service.ts";
import { type HandlerOptions, type Mount, resolveMount } from "./options.ts";

/** The API, the MCP endpoint and the dashboard, as a function that any server can mount. */
export type Handler = (request: Request) => Promise<Response>;

/** The HTTP modules are loaded only by those who serve HTTP. */
export function handlerFor(mount: Mount): Effect.Effect<Handler, never, Service | Scope.Scope> {
  return Effect.flatMap(
    Effect.promise(() => import("./app.ts")),
    ({ makeApp }) => makeApp(mount),
  );
}

/** Makes a handler that answers until its scope closes. Wrong options are a defect. */
export function makeHandler(options: HandlerOptions): Effect.Effect<Handler, never, Service | Scope.Scope> {
  return Effect.flatMap(Effect.orDie(resolveMount(options)), handlerFor);
}

/** Makes a handler that answers until `moorline` is closed. Wrong options throw `invalid_options`. */
export function createHandler(moorline: Moorline, options: HandlerOptions): Handler {
  const runtime = runtimeOf(moorline);
  const mount = Effect.runSync(resolveMount(options));
  const context = runtime.runSync(Effect.context<Service>());
  // Not run by the runtime, whose closing would interrupt it and leave requests with no answer.
  const ready = Effect.runPromiseWith(context)(Scope.provide(handlerFor(mount), runtime.scope));
  return async (request) => (await ready)(request);
}
