import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as HttpRouter from "effect/http/HttpRouter";
import * as HttpServer from "effect/http/HttpServer";
import * as HttpServerRequest from "effect/http/HttpServerRequest";
import * as HttpApiBuilder from "effect/http-api/HttpApiBuilder";
import * as Latch from "effect/Latch";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { refusal } from "../errors.ts";
import { httpLimits } from "../limits.ts";
import type { Access } from "./access.ts";
import { commands } from "./commands.ts";
import { httpApi } from "./description.ts";
import { operations } from "./operations.ts";
import { queries } from "./queries.ts";
import { errorReply, noRoute, type Reply, wrongMethod } from "./responses.ts";
import type { Call, Route } from "./route.ts";

/** Answers a request that has been let in. The scope is the request's, and lasts as long as its response. */
export type Router = (call: Call, access: Access) => Effect.Effect<Reply, never, Scope.Scope>;

class Admitted extends Context.Service<Admitted, { call: Call; access: Access }>()("moorline/http/Admitted") {}

const answer = (route: Route) =>
  Admitted.use(({ call, access }) =>
    access.operator || !operations.includes(route)
      ? route.answer(call)
      : Effect.fail(refusal("forbidden", `${route.endpoint.path} concerns every tenant, so it is for operators only`)),
  ).pipe(Effect.catch((error) => Effect.succeed(errorReply(error))));

// Handlers are raw so that input is checked by the library's own parser, and refused in its words.
const handlers = (name: string, routes: readonly Route[]) =>
  HttpApiBuilder.group(httpApi, name, (group) => {
    for (const route of routes) group.handleRaw(route.endpoint.identifier, () => answer(route));
    return group as never;
  });

const routes = HttpApiBuilder.layer(httpApi).pipe(
  Layer.provide([handlers("queries", queries), handlers("commands", commands), handlers("operations", operations)]),
  Layer.provide(HttpServer.layerServices),
);

function unrouted({ url }: HttpServerRequest.HttpServerRequest): Reply {
  const near = [...queries, ...commands, ...operations].find(({ endpoint }) => endpoint.path === url.split("?")[0]);
  return near === undefined ? errorReply(noRoute) : wrongMethod(near.endpoint.method);
}

export const makeRouter: Effect.Effect<Router, never, Scope.Scope> = Effect.gen(function* () {
  const route = yield* HttpRouter.toHttpEffect(routes);
  let open = 0;
  const idle = Latch.makeUnsafe(true);
  const count = (change: number) =>
    Effect.suspend(() => {
      open += change;
      return open === 0 ? idle.open : idle.close;
    });
  // Streams tidy up in the database as they end, so it must outlast them.
  yield* Effect.addFinalizer(() => Effect.timeoutOption(idle.await, httpLimits.closeMs));

  return Effect.fnUntraced(function* (call, access) {
    yield* Effect.acquireRelease(count(1), () => count(-1));
    if (open > httpLimits.requestsMax) {
      return errorReply(refusal("busy", `${httpLimits.requestsMax} requests are open already`), 429);
    }
    return yield* route.pipe(
      Effect.provideService(HttpServerRequest.HttpServerRequest, call.request),
      Effect.provideService(Admitted, { call, access }),
      Effect.catch(() => Effect.succeed(unrouted(call.request))),
    );
  });
});
