import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Hosted } from "../actors/hosted.ts";
import { Node } from "../actors/node.ts";
import { Signals } from "../actors/signals.ts";
import { Steps } from "../actors/steps.ts";
import { Supervisor, supervise } from "../actors/supervisor.ts";
import { Config } from "../config.ts";
import { openDataDir } from "../data-dir/index.ts";
import type { MoorlineError } from "../errors.ts";
import { SharedTools } from "../kinds/core/toolbox.ts";
import type { BuiltInKind } from "../kinds/index.ts";
import { byName } from "../kinds/index.ts";
import { Database } from "../sql/database.ts";
import { migrate, requireSchema } from "../sql/migrate.ts";
import { troublesLayer } from "../troubles.ts";
import { makeQueries, type Queries } from "./entities.ts";
import { type Fixes, makeFixes } from "./fixes.ts";
import { type Following, makeFollowing } from "./following.ts";
import { type Collect, makeCollect } from "./gc.ts";
import { type Hosts, makeHosts } from "./hosts.ts";
import { type ListKinds, makeListKinds } from "./kinds.ts";
import { makeNodeControls, makeSharedSettings, type NodeControls, type SharedSettings } from "./operations.ts";
import { type Options, resolveOptions } from "./options.ts";
import type { OwnCommands } from "./own.ts";
import { makeOwnCommands } from "./own.ts";
import { Registry, register } from "./registry.ts";
import { makeUsage, type ReadUsage } from "./usage.ts";

type Together<Each> = (Each extends unknown ? (each: Each) => void : never) extends (all: infer All) => void
  ? All
  : never;

/** What the built-in kinds add: `runs`, `tasks` and the like. */
type KindCommands = Together<ReturnType<NonNullable<BuiltInKind["commands"]>>>;

/** Every command and query. */
export interface Api extends KindCommands, OwnCommands, Queries, Fixes, Following {
  /** Looks again at kept workspaces, and destroys orphaned resources. A dry run gives the same decisions. */
  readonly gc: Collect;
  /** The kinds that this node knows: the built-in ones, and then the host's own. It reads no table. */
  readonly kinds: ListKinds;
  /** Runs, sandbox time, tokens and cost over a period. Pruning takes nothing from it. */
  readonly usage: ReadUsage;
  readonly node: NodeControls;
  readonly hosts: Hosts;
  readonly settings: SharedSettings;
}

const makeApi = Effect.gen(function* () {
  const tools = yield* SharedTools;
  const registry = yield* Registry;
  return {
    ...(Object.assign({}, ...Object.values(registry).map(({ commands }) => commands?.(tools))) as KindCommands),
    ...makeOwnCommands(tools, registry),
    ...makeQueries(tools, registry),
    ...makeFixes(tools, registry),
    ...makeFollowing(tools, registry, yield* Signals),
    gc: makeCollect(tools),
    usage: makeUsage(tools.gateway),
    kinds: makeListKinds(registry),
    node: yield* makeNodeControls,
    hosts: makeHosts(tools, registry),
    settings: makeSharedSettings(tools.gateway),
  };
});

const hostKinds = Effect.gen(function* () {
  const tools = yield* SharedTools;
  return byName(Object.values(yield* Registry), ({ host }) => host?.(tools) ?? {});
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
): Layer.Layer<
  Moorline | Supervisor | SharedTools | Registry | Steps | Signals | Node | Database | Config,
  MoorlineError
> {
  return Layer.effect(Moorline, makeApi).pipe(
    Layer.provideMerge(Layer.effect(Supervisor, makeSupervisor)),
    Layer.provide(Layer.effect(Hosted, hostKinds)),
    Layer.provideMerge(Layer.sync(Registry, () => register(options.kinds))),
    Layer.provideMerge(SharedTools.layer),
    Layer.provideMerge(Steps.layer),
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
