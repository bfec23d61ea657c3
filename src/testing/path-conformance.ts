import { nameOfKind } from "../api/registry.ts";
import type { Driver } from "../drivers/driver.ts";
import type { Hooks } from "../hooks.ts";
import type { OwnKind } from "../kinds/core/own.ts";
import { kinds, lifecycles } from "../kinds/index.ts";
import type { Kind } from "../machines/core/protocols.ts";
import type { Origin } from "../machines/workspace/storage.ts";
import type { Provider } from "../providers/provider.ts";
import { fakeDriver } from "./fake-driver.ts";
import { fakeProvider } from "./fake-provider.ts";
import { type Path, survey } from "./paths/graph.ts";
import { gatesOf } from "./paths/moves.ts";
import { explore, type OwnPathOptions } from "./paths/own/explore.ts";
import { type Crash, crashes, Replay } from "./paths/replay.ts";
import { openRig } from "./paths/rig.ts";
import { dawn } from "./paths/samples.ts";
import { SharedClock } from "./paths/shared-clock.ts";

/** The integration that paths are run against. A fake stands in for whatever is left out. */
interface PathConformanceOptions {
  /** Called once for each path. */
  readonly driver?: () => Driver | Promise<Driver>;
  /** The spec of every lease. */
  readonly spec?: Readonly<Record<string, unknown>>;
  /** Called once for each path. */
  readonly provider?: () => Provider | Promise<Provider>;
  /** A source with at least one commit, whose fresh checkouts can be removed. */
  readonly source?: Origin;
  /** They are told of made-up tasks and runs, and must not throw. Their answers are not used. */
  readonly hooks?: Hooks;
  /** The default is all of them. */
  readonly machines?: readonly Kind[];
  /** How many paths run side by side, each with its own resources. The default is 8. */
  readonly atOnce?: number;
  /** Without one, each case starts a throwaway Postgres. */
  readonly databaseUrl?: string;
}

interface Case {
  name: string;
  run(this: void): Promise<void>;
}

const titles: Record<Crash, string> = {
  before: "with a crash before each call",
  after: "with a crash after each call, before its result is stored",
  twice: "with each call made twice",
};

const surveys = new Map<string, readonly Path[]>();

/** A machine's paths. Under crashes, those without a call have nothing more to show. */
export function pathsOf(kind: Kind, crashing: boolean): readonly Path[] {
  const key = `${kind}/${crashing}`;
  const paths = surveys.get(key) ?? survey(kind, crashing).paths;
  surveys.set(key, paths);
  return paths.filter(({ steps }) => !crashing || steps.some(({ type }) => type === "answer"));
}

async function replayAll(paths: readonly Path[], crash: Crash | null, options: PathConformanceOptions) {
  const hooked = paths[0]?.scene.hooked === true;
  const { driver = fakeDriver, provider = fakeProvider, spec = {}, source, hooks = {}, atOnce = 8 } = options;
  const rig = await openRig(options.databaseUrl, hooks, hooked);
  for (const gate of (paths[0] && gatesOf(paths[0].scene)) ?? []) await rig.raise(gate);
  const queue = [...paths];
  const users = Math.max(1, Math.min(Math.floor(atOnce), paths.length));
  const clock = new SharedClock(dawn, users, (to, byMs) => rig.setClock(to, byMs));
  const failures: unknown[] = [];
  const work = async () => {
    try {
      for (let path = queue.shift(); path !== undefined && failures.length === 0; path = queue.shift()) {
        const integration = { driver: await driver(), provider: await provider(), spec, source };
        await new Replay(rig, clock, integration, path, crash).run();
      }
    } catch (error) {
      failures.push(error);
    }
    clock.leave();
  };
  await Promise.all(Array.from({ length: users }, work));
  await rig[Symbol.asyncDispose]();
  if (failures.length > 0) throw failures[0];
}

function casesOf(machine: string, makesCalls: boolean, run: (crash: Crash | null) => Promise<void>): Case[] {
  return [null, ...(makesCalls ? crashes : [])].map((crash) => ({
    name: `every path of the ${machine} machine${crash === null ? "" : `, ${titles[crash]}`}`,
    run: () => run(crash),
  }));
}

/**
 * Paths through every state and transition of one of your own kinds, as cases for any test runner. They run its real
 * effects through real actors on real Postgres, plainly and with a crash at every call.
 */
export function pathConformance<K extends OwnKind>(options: OwnPathOptions<K>): readonly Case[];
/**
 * Generated paths through every state and transition of each machine, as cases for any test runner. They are replayed
 * through real actors on real Postgres, plainly and with a crash at every call. Each removes what it has made.
 */
export function pathConformance(options?: PathConformanceOptions): readonly Case[];
export function pathConformance(options: PathConformanceOptions | OwnPathOptions = {}): readonly Case[] {
  if ("kind" in options) {
    const { kind } = options;
    if (nameOfKind(kind) === kind) throw new Error("kind: must be what defineKind returned");
    return casesOf(kind.name, Object.keys(kind.effects).length > 0, (crash) => explore(options, crash));
  }
  return (options.machines ?? kinds).flatMap((kind) => {
    if (!kinds.includes(kind)) throw new Error(`machines: there is no ${kind}; there are ${kinds.join(", ")}`);
    return casesOf(kind, lifecycles[kind].effects.length > 0, async (crash) => {
      const paths = pathsOf(kind, crash !== null);
      if (paths.length === 0) throw new Error(`no scene gives a path for the ${kind} machine`);
      // Hooks and gates are a whole database's, so the paths that need them have one of their own.
      for (const some of Map.groupBy(paths, ({ scene }) => `${scene.hooked}/${scene.gated}`).values())
        await replayAll(some, crash, options);
    });
  });
}
