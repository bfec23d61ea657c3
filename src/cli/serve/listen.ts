import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { type Failure, failure } from "../failure.ts";

/** A bound port. */
interface Port {
  /** Its address for clients on this machine. */
  readonly url: string;
  /** Answers requests until the scope closes, those that came early too. */
  readonly serve: (listener: RequestListener) => Effect.Effect<void, never, Scope.Scope>;
}

const loopbackOf: Readonly<Record<string, string>> = { "0.0.0.0": "127.0.0.1", "::": "::1" };

function cannotListen({ code }: NodeJS.ErrnoException, bind: string, port: number): Failure {
  if (code === "EADDRINUSE") return failure(`port ${port} is in use; pass another with --port, or 0 for any free one`);
  return failure(`cannot listen on ${bind}, port ${port} (${code}); check --bind and --port`);
}

/** Binds the port. A request waits until there is something to answer it, so an agent's call outlasts a start-up. */
export const listen: (bind: string, port: number) => Effect.Effect<Port, Failure, Scope.Scope> = Effect.fnUntraced(
  function* (bind, port) {
    const ready = Promise.withResolvers<RequestListener>();
    const server = createServer((request, response) => void ready.promise.then((answer) => answer(request, response)));
    const closeWithScope = Effect.addFinalizer(() => Effect.sync(() => server.close().closeAllConnections()));
    yield* closeWithScope;
    yield* Effect.tryPromise({
      try: () => once(server.listen(port, bind), "listening"),
      catch: (error) => cannotListen(error as NodeJS.ErrnoException, bind, port),
    });
    const bound = server.address() as AddressInfo;
    const address = loopbackOf[bound.address] ?? bound.address;
    return {
      url: `http://${isIPv6(address) ? `[${address}]` : address}:${bound.port}`,
      serve: (listener) => Effect.map(closeWithScope, () => ready.resolve(listener)),
    };
  },
);
