import { join } from "node:path";
import * as Effect from "effect/Effect";
import { runtimeOf } from "../src/api/promises.ts";
import type * as Build from "../src/index.ts";
import { createMoorline, type Hooks, type Moorline } from "../src/index.ts";
import { lines } from "../src/machines/limit/demand.ts";
import { notify } from "../src/sql/claims.ts";
import { Database } from "../src/sql/database.ts";
import { arg, type Statement } from "../src/sql/statement.ts";
import { moveClock } from "../src/testing/clock.ts";
import { type RemoteDriver, remoteDriver } from "../test/support/remote-driver.ts";
import { buildRelease } from "../test/upgrade/release.ts";
import { Cluster } from "./cluster.ts";
import { Crew } from "./crew.ts";
import { type FarSide, makeFarSide } from "./far-side.ts";
import { Host } from "./host.ts";
import { Hosting } from "./hosting.ts";
import { insist } from "./insist.ts";
import { crewTenant } from "./jobs.ts";
import { Ledger } from "./ledger.ts";
import { serve } from "./link.ts";
import { sources } from "./plans.ts";
import { type Proxy, startProxy } from "./proxy.ts";
import { seeded } from "./random.ts";
import { Seat } from "./seat.ts";

export const timing = { claimTtl: 3000, driverTimeout: 4000, probeAfter: 1000, shutdownGrace: 500 } as const;

/**
 * A Postgres, three nodes, a host and the far side. Each node, and the host, has its own proxy to the database. Nodes and
 * host begin as the release.
 */
export interface World {
  readonly ledger: Ledger;
  readonly far: FarSide;
  readonly remote: RemoteDriver;
  readonly hosting: Hosting;
  readonly host: Host;
  readonly hostProxy: Proxy;
  readonly postgres: Cluster;
  readonly seats: readonly Seat[];
  upgradeNode(seat: Seat): Promise<void>;
  upgradeHost(): Promise<Upgraded>;
}

/** What there is once the host has the present build. */
export interface Upgraded {
  /** A client that no fault is aimed at. */
  readonly moorline: Moorline;
  readonly crew: Crew;
  /** How many entities are due or claimed. It paces the run, and wakes nobody. */
  owed(): Promise<number>;
  /** Sets the clock of the database and the ledger ahead. */
  advance(byMs: number): Promise<void>;
}

const countOwed: Statement<null, number> = {
  sql: (s) => `select count(*)::text as out, ${arg} from ${s}.schedule
    where node is not null or lane not in ('${lines.turn}', '${lines.room}') or due_ms <= ${s}.now_ms()`,
};

async function clockOf(moorline: Moorline, { offsetMs }: Ledger): Promise<Pick<Upgraded, "owed" | "advance">> {
  const database = await runtimeOf(moorline).runPromise(Effect.service(Database));
  return {
    owed: () => insist(() => Effect.runPromise(database.run(countOwed, null))),
    advance: async (byMs) => {
      offsetMs.most += byMs;
      await Effect.runPromise(Effect.retry(moveClock(database, offsetMs.most, byMs), { times: 3 }));
      offsetMs.least = offsetMs.most;
      await Effect.runPromise(database.run(notify, { hint: "work" }));
    },
  };
}

/** `atEnd` is given the steps that take it all down again, to be run in reverse. */
export async function buildWorld(
  seed: number,
  directory: string,
  atEnd: (step: () => Promise<unknown>) => void,
): Promise<World> {
  const closing = <T extends { close(): Promise<unknown> }>(part: T) => {
    atEnd(() => part.close());
    return part;
  };
  const release = join(await buildRelease(), "index.js");
  const postgres = closing(await Cluster.start(join(directory, "postgres")));
  const hostProxy = closing(await startProxy(postgres.url));
  const client = { databaseUrl: hostProxy.url, dataDir: join(directory, "data/host"), supervise: false };
  const oldClient = closing(await ((await import(release)) as typeof Build).createMoorline(client));
  for (const source of sources) await oldClient.sources.define({ ...source, provider: "fake", repository: "app.git" });

  const ledger = new Ledger();
  const far = makeFarSide(ledger, seeded(seed, "far side"));
  const hosting = new Hosting(ledger, far, seeded(seed, "hosting"));
  const sandboxes = join(directory, "sandboxes");
  const remote = remoteDriver({ directory: sandboxes });
  atEnd(() => remote.dispose());
  const host = new Host(oldClient, ledger, postgres.url);
  const hooksOf: Record<string, object> = { default: host.hooks };
  const plainHooks = Object.keys(host.hooks) as (keyof Hooks)[];
  const allHooks = [...plainHooks, "onApproval"] as const;
  const byTenant = (name: string) => (news: { tenant: string }) => Reflect.get(hooksOf[news.tenant]!, name)(news);
  const hooks = Object.fromEntries(allHooks.map((name) => [name, byTenant(name)]));

  const { port } = closing(await serve({ driver: far.driver, provider: far.provider, hooks, hosting: hosting.api }));
  const setup = { options: { databaseUrl: postgres.url, ...timing }, port, contract: far.provider.contract };
  const seats: Seat[] = [];
  for (const name of ["a", "b", "c"]) {
    const proxy = closing(await startProxy(postgres.url));
    seats.push(closing(new Seat(name, directory, { ...setup, hooks: plainHooks, build: release }, proxy, ledger)));
  }
  await Promise.all(seats.map((seat) => seat.up()));

  return {
    ledger,
    far,
    remote,
    hosting,
    host,
    hostProxy,
    postgres,
    seats,
    upgradeNode: (seat) => seat.upgrade({ ...setup, hooks: allHooks, sandboxes }),
    upgradeHost: async () => {
      const connect = (databaseUrl: string) =>
        insist(() => createMoorline({ ...client, databaseUrl, kinds: [hosting.kind] })).then(closing);
      host.moorline = await connect(hostProxy.url);
      const crew = new Crew(host.moorline, ledger, directory);
      hooksOf[crewTenant.tenant] = crew.hooks;
      const moorline = await connect(postgres.url);
      return { moorline, crew, ...(await clockOf(moorline, ledger)) };
    },
  };
}
