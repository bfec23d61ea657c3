import { appendFileSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { runtimeOf } from "../src/api/promises.ts";
import { createMoorline, type Hooks, type Moorline } from "../src/index.ts";
import { lines } from "../src/machines/limit/demand.ts";
import { type EmbeddedPostgres, startPostgres } from "../src/postgres/index.ts";
import { notify } from "../src/sql/claims.ts";
import { Database } from "../src/sql/database.ts";
import { arg, type Statement } from "../src/sql/statement.ts";
import { moveClock } from "../src/testing/clock.ts";
import { type FarSide, makeFarSide } from "./far-side.ts";
import { Seat } from "./fleet.ts";
import { Host } from "./host.ts";
import { Ledger } from "./ledger.ts";
import { serve } from "./link.ts";
import { sources } from "./plans.ts";
import { type Proxy, startProxy } from "./proxy.ts";
import { seeded } from "./random.ts";

export const timing = { claimTtl: 3000, driverTimeout: 4000, probeAfter: 1000, shutdownGrace: 500 } as const;

/** A Postgres, three nodes, a host and the far side. Each node, and the host, has its own proxy to the database. */
export interface World {
  readonly ledger: Ledger;
  readonly far: FarSide;
  readonly host: Host;
  readonly moorline: Moorline;
  readonly hostProxy: Proxy;
  readonly postgres: EmbeddedPostgres;
  readonly seats: readonly Seat[];
  /** How many entities are due or claimed. It paces the run, and wakes nobody. */
  owed(): Promise<number>;
  /** Sets the clock of the database and the ledger ahead. */
  advance(byMs: number): Promise<void>;
}

const countOwed: Statement<null, number> = {
  sql: (s) => `select count(*)::text as out, ${arg} from ${s}.schedule
    where node is not null or lane not in ('${lines.turn}', '${lines.room}') or due_ms <= ${s}.now_ms()`,
};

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
  const postgres = await startPostgres({ directory: join(directory, "postgres"), settings: { max_connections: 300 } });
  atEnd(() => postgres.stop("immediate"));
  const dataDir = join(directory, "data");
  const hostProxy = closing(await startProxy(postgres.url));
  const moorline = closing(await createMoorline({ databaseUrl: hostProxy.url, dataDir, supervise: false }));
  const direct = closing(await createMoorline({ databaseUrl: postgres.url, dataDir, supervise: false }));
  const database = await runtimeOf(direct).runPromise(Effect.service(Database));

  const ledger = new Ledger();
  const far = makeFarSide(ledger, seeded(seed, "far side"));
  const host = new Host(moorline, ledger, postgres.url);
  const { port } = closing(await serve({ driver: far.driver, provider: far.provider, hooks: host.hooks }));
  const setup = {
    options: { databaseUrl: postgres.url, dataDir, ...timing },
    port,
    contract: far.provider.contract,
    hooks: Object.keys(host.hooks) as (keyof Hooks)[],
  };
  const seats: Seat[] = [];
  for (const name of ["a", "b", "c"]) {
    const log = (text: string) => appendFileSync(join(directory, `node-${name}.log`), text);
    seats.push(closing(new Seat(setup, closing(await startProxy(postgres.url)), ledger, log)));
  }
  await Promise.all(seats.map((seat) => seat.up()));
  for (const source of sources) await moorline.sources.define({ ...source, provider: "fake", repository: "app.git" });

  return {
    ledger,
    far,
    host,
    moorline: direct,
    hostProxy,
    postgres,
    seats,
    owed: () => Effect.runPromise(Effect.retry(database.run(countOwed, null), { times: 3 })),
    advance: async (byMs) => {
      const { offsetMs } = ledger;
      offsetMs.most += byMs;
      await Effect.runPromise(Effect.retry(moveClock(database, offsetMs.most, byMs), { times: 3 }));
      offsetMs.least = offsetMs.most;
      await Effect.runPromise(database.run(notify, { hint: "work" }));
    },
  };
}
