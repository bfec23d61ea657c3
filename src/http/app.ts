import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as HttpEffect from "effect/http/HttpEffect";
import * as HttpServerRequest from "effect/http/HttpServerRequest";
import * as HttpServerResponse from "effect/http/HttpServerResponse";
import * as Latch from "effect/Latch";
import * as Scope from "effect/Scope";
import { type Api, Moorline } from "../api/service.ts";
import { chartResponse, dashboardResponse } from "../dashboard/index.ts";
import { type MoorlineError, refusal } from "../errors.ts";
import { logAndHide } from "../hidden.ts";
import { accessOf, bearerToken, foreignRefusal } from "./access.ts";
import { describeCaller } from "./caller.ts";
import { describe } from "./description.ts";
import type { Handler } from "./handler.ts";
import type { Mount } from "./options.ts";
import { errorReply, noRoute, type Reply, withSafeHeaders, wrongMethod } from "./responses.ts";
import { readJson } from "./route.ts";
import { makeRouter, type Router } from "./router.ts";

/** A request, and the handler that it came to. */
interface Visit {
  readonly api: Api;
  readonly router: Router;
  readonly mount: Mount;
  readonly closed: Effect.Effect<void>;
  readonly request: HttpServerRequest.HttpServerRequest;
  /** The same request, as the host passed it. */
  readonly source: Request;
}

const isRead = ({ method }: Request) => method === "GET" || method === "HEAD";

const serveHealth = ({ api }: Visit) =>
  Effect.map(api.node.health(), ({ status }) =>
    HttpServerResponse.jsonUnsafe({ status }, { status: status === "ok" ? 200 : 503 }),
  );

/** Only a run's token opens the tools, however operators are let in. */
const serveTools = Effect.fnUntraced(function* ({ api, request, source }: Visit) {
  if (source.method !== "POST") return wrongMethod("POST");
  const bearer = yield* Effect.result(api.tools.authenticate(bearerToken(source)));
  if (bearer._tag === "Failure")
    return errorReply(bearer.failure, bearer.failure.code === "forbidden" ? 401 : undefined);
  const body = yield* readJson(request);
  const { answerMcp } = yield* Effect.promise(() => import("../tools/mcp.ts"));
  return HttpServerResponse.fromWeb(yield* answerMcp(api.tools, bearer.success, source, body));
});

function notLetIn({ operator }: Mount): Reply {
  const why = "token" in operator ? "the bearer token is missing or wrong" : "you are not signed in";
  return errorReply(refusal("forbidden", why), 401);
}

const serveApi = Effect.fnUntraced(function* ({ api, router, mount, closed, request, source }: Visit, path: string) {
  const access = yield* accessOf(mount, source);
  if (access === null) return notLetIn(mount);
  const url = path + new URL(source.url).search;
  const caller = () => describeCaller(mount, access, source);
  const options = { tenant: access.tenant };
  return yield* router({ api, options, request: request.modify({ url }), caller, closed }, access);
});

/** The host's own machines are its business, so a stranger learns neither their charts nor their names. */
const serveOwnChart = Effect.fnUntraced(function* ({ api, mount, source }: Visit, path: string) {
  if ((yield* accessOf(mount, source)) === null) return notLetIn(mount);
  const kind = (yield* api.kinds()).find(({ name }) => path === `/charts/${name}.svg`);
  if (kind === undefined) return yield* noRoute;
  return HttpServerResponse.fromWeb(yield* Effect.promise(() => chartResponse(kind.machine, kind.own)));
});

/** The description and the dashboard's files hold no data, so they need no credentials. */
const serveFile = Effect.fnUntraced(function* (visit: Visit, path: string) {
  const { source } = visit;
  const { basePath } = visit.mount;
  if (!isRead(source)) return yield* noRoute;
  if (path === "") return HttpServerResponse.redirect(`${basePath}/${new URL(source.url).search}`);
  if (path === "/openapi.json") return HttpServerResponse.jsonUnsafe(describe(basePath));
  const file = yield* Effect.promise(() => dashboardResponse(path));
  if (file !== null) return HttpServerResponse.fromWeb(file);
  return yield* path.startsWith("/charts/") ? serveOwnChart(visit, path) : noRoute;
});

function serve(visit: Visit): Effect.Effect<Reply, MoorlineError, Scope.Scope> {
  const { mount, source } = visit;
  const { pathname } = new URL(source.url);
  if (!`${pathname}/`.startsWith(`${mount.basePath}/`)) return Effect.fail(noRoute);
  const path = pathname.slice(mount.basePath.length);
  // A load balancer probes by address, under no name that we could know.
  if (path === "/healthz") return isRead(source) ? serveHealth(visit) : Effect.succeed(wrongMethod("GET"));
  const foreign = foreignRefusal(mount, source);
  if (foreign !== null) return Effect.fail(foreign);
  if (path === "/mcp") return serveTools(visit);
  return path.startsWith("/api/") || path === "/metrics" ? serveApi(visit, path) : serveFile(visit, path);
}

// Unlike a closed library, a closed server may come back, or have another behind the same address.
const gone = errorReply({ code: "unavailable", message: "this node has stopped; try again", retryable: true });
const cutShort = errorReply(refusal("outcome_unknown", "this node stopped while it worked on the request"));

/** Makes the handler. When its scope closes, streams end and requests are refused as `unavailable`. */
export const makeApp: (mount: Mount) => Effect.Effect<Handler, never, Moorline | Scope.Scope> = Effect.fnUntraced(
  function* (mount) {
    const api = yield* Moorline;
    const router = yield* makeRouter;
    const closing = Latch.makeUnsafe();
    yield* Effect.addFinalizer(() => closing.open);
    const closed = closing.await;

    const app = HttpServerRequest.HttpServerRequest.use((request) => {
      if (closing.isOpen()) return Effect.succeed(gone);
      const source = request.source as Request;
      const reply = serve({ api, router, mount, closed, request, source });
      return Effect.raceFirst(reply, Effect.as(closed, isRead(source) ? gone : cutShort));
    }).pipe(
      Effect.catchDefect(logAndHide),
      Effect.catch((error) => Effect.succeed(errorReply(error))),
      Effect.map(withSafeHeaders),
      Effect.interruptible,
    );
    const context = Context.omit(Scope.Scope)(yield* Effect.context<Moorline>());
    const handler = HttpEffect.toWebHandlerWith<Moorline, HttpServerRequest.HttpServerRequest | Scope.Scope>(context)(
      app,
    );
    return (request) => handler(request);
  },
);
