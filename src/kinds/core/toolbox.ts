import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { Gateway } from "../../actors/gateway.ts";
import { makeGateway } from "../../actors/gateway.ts";
import { Node, NodeState } from "../../actors/node.ts";
import { Signals } from "../../actors/signals.ts";
import { Steps } from "../../actors/steps.ts";
import type { TakeTogether } from "../../actors/together.ts";
import { Config } from "../../config.ts";
import type { Driver } from "../../drivers/driver.ts";
import { MoorlineError } from "../../errors.ts";
import { connectProvider } from "../../providers/connect.ts";
import type { ProviderConnection } from "../../providers/connection.ts";
import { exportProvider } from "../../sandbox/checkouts/provider.ts";
import type { Shelf } from "../../sandbox/checkouts/shelf.ts";
import { makeShelf } from "../../sandbox/checkouts/shelf.ts";
import { execThrough } from "../../sandbox/exec.ts";
import { makeSandboxes, type Sandboxes } from "../../sandbox/index.ts";
import { Database } from "../../sql/database.ts";
import { makeStreams, type Streams } from "./streams.ts";
import type { Until } from "./until.ts";
import { makeUntil } from "./until.ts";

/** What a kind's handlers and commands work with. */
export interface Toolbox {
  readonly config: Config["Service"];
  readonly database: Database["Service"];
  readonly node: NodeState;
  readonly gateway: Gateway;
  readonly together: TakeTogether;
  readonly until: Until;
  readonly streams: Streams;
  readonly watchStreams: Signals["Service"]["watchStreams"];
  readonly sandboxes: Sandboxes;
  readonly shelf: Shelf;
  readonly drivers: ReadonlyMap<string, Driver>;
  readonly providers: ReadonlyMap<string, ProviderConnection>;
}

const make = Effect.gen(function* () {
  const config = yield* Config;
  const database = yield* Database;
  const node = yield* Node;
  yield* Effect.addFinalizer(() =>
    Effect.promise(() => Promise.allSettled(config.drivers.map(async (driver) => driver.whenIdle?.()))),
  );
  const drivers = new Map(config.drivers.map((driver) => [driver.name, driver]));
  const sandboxes = yield* Effect.acquireRelease(
    Effect.sync(() => makeSandboxes(execThrough(drivers, config.driverTimeoutMs))),
    (made) => Effect.promise(() => made.close()),
  );
  const streams = makeStreams({ config, database, node });
  const shelf = makeShelf(streams);
  const providers = new Map<string, ProviderConnection>();
  for (const provider of [exportProvider(shelf, config.dataDir), ...config.providers])
    providers.set(provider.name, yield* connectProvider(provider, () => node.onAbilities()));
  return {
    config,
    database,
    node,
    gateway: yield* makeGateway,
    together: (yield* Steps).together,
    until: yield* makeUntil,
    streams,
    shelf,
    watchStreams: (yield* Signals).watchStreams,
    sandboxes,
    drivers,
    providers,
  };
});

export class SharedTools extends Context.Service<SharedTools, Toolbox>()("moorline/SharedTools") {
  static readonly layer: Layer.Layer<SharedTools, MoorlineError, Config | Database | Node | Signals | Steps> =
    Layer.effect(SharedTools, make);
}
