import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Node } from "../actors/node.ts";
import { Signals } from "../actors/signals.ts";
import { Supervisor, supervise } from "../actors/supervisor.ts";
import { Config } from "../config.ts";
import { openDataDir } from "../data-dir/index.ts";
import type { MoorlineError } from "../errors.ts";
import { Database } from "../sql/database.ts";
import { migrate, requireSchema } from "../sql/migrate.ts";
import { troublesLayer } from "../troubles.ts";
import { makeQueries, type Queries } from "./entities.ts";
import { type Fixes, makeFixes } from "./fixes.ts";
import { type Following, makeFollowing, makeUntil } from "./following.ts";
import { makeGateway } from "./gateway.ts";
import { type Collect, makeCollect } from "./gc/index.ts";
import { type Hosts, makeHosts } from "./hosts.ts";
import { type Logs, makeLogs } from "./logs.ts";
import { type Monitors, makeMonitors } from "./monitors.ts";
import { makeNodeControls, makeSharedSettings, type NodeControls, type SharedSettings } from "./operations.ts";
import { type Options, resolveOptions } from "./options.ts";
import { makeRuns, type Runs } from "./runs.ts";
import { makeSources, type Sources } from "./sources.ts";
import { makeTasks, type Tasks } from "./tasks.ts";
import { makeTools, type Tools } from "./tools.ts";

/** Every command and query. */
export interface Api extends Queries, Fixes, Following {
  /** Looks again at kept workspaces, and destroys orphaned resources. A dry run gives the same decisions. */
  readonly gc: Collect;
  readonly runs: Runs & Logs;
  readonly tasks: Tasks;
  readonly sources: Sources;
  readonly monitors: Monitors;
  readonly tools: Tools;
  readonly node: NodeControls;
  readonly hosts: Hosts;
  readonly settings: SharedSettings;
}

const makeApi = Effect.gen(function* () {
  const gateway = yield* makeGateway;
  const toolbox = { config: yield* Config, database: yield* Database, node: yield* Node };
  const signals = yield* Signals;
  const until = makeUntil(toolbox, signals);
  return {
    ...makeQueries(gateway, toolbox),
    ...makeFixes(gateway, until),
    ...makeFollowing(gateway, toolbox, signals, until),
    gc: makeCollect(gateway, toolbox, until),
    runs: { ...makeRuns(gateway, toolbox), ...makeLogs(gateway, toolbox, until) },
    tasks: makeTasks(gateway),
    sources: makeSources(gateway),
    monitors: makeMonitors(gateway),
    tools: makeTools(gateway, toolbox),
    node: yield* makeNodeControls,
    hosts: makeHosts(gateway, toolbox, until),
    settings: makeSharedSettings(gateway),
  };
});

const ensureSchema = Effect.gen(function* () {
  const database = yield* Database;
  yield* (yield* Config).migrate ? migrate(database) : requireSchema(database.run);
});

const makeSupervisor = Effect.gen(function* () {
  return { running: (yield* Config).supervise ? yield* supervise() : null };
});

/** Moorline as an Effect service. */
export class Moorline extends Context.Service<Moorline, Api>()("moorline/Moorline") {
  /** Connects, migrates and starts supervising. Closing its scope hands claims back, and ends no run. */
  static readonly layer = (options: Options): Layer.Layer<Moorline, MoorlineError> => withInternals(options);
}

/** The supervision tree. Layers start from the bottom up, and stop from the top down. */
export function withInternals(
  options: Options,
): Layer.Layer<Moorline | Supervisor | Signals | Node | Database | Config, MoorlineError> {
  return Layer.effect(Moorline, makeApi).pipe(
    Layer.provideMerge(Layer.effect(Supervisor, makeSupervisor)),
    Layer.provideMerge(Signals.layer),
    Layer.provideMerge(Node.layer),
    Layer.provide(Layer.effectDiscard(ensureSchema)),
    Layer.provideMerge(Database.layer),
    Layer.provide(Layer.effectDiscard(openDataDir)),
    Layer.provideMerge(troublesLayer),
    Layer.provideMerge(Layer.effect(Config, resolveOptions(options))),
    Layer.fresh,
  );
}
