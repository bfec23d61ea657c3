import type { RequestListener } from "node:http";
import * as Effect from "effect/Effect";
import * as Scope from "effect/Scope";
import type { Handler } from "./handler.ts";

async function adapt(handler: Handler): Promise<RequestListener> {
  const [{ makeHandler }, { fromWebHandler }] = await Promise.all([
    import("@effect/platform-node/NodeHttpServer"),
    import("effect/http/HttpEffect"),
  ]);
  // Never closed: each request ends with its response or its connection.
  return Effect.runPromise(makeHandler(Effect.interruptible(fromWebHandler(handler)), { scope: Scope.makeUnsafe() }));
}

/** Adapts a handler to `node:http`. Bodies are streamed, and a client that goes away ends its request. */
export function nodeListener(handler: Handler): RequestListener {
  const ready = adapt(handler);
  return (request, response) => void ready.then((listener) => response.destroyed || listener(request, response));
}
