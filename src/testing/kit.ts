import { randomBytes } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { Node } from "../actors/node.ts";
import { Supervisor } from "../actors/supervisor.ts";
import type { Options } from "../api/options.ts";
import { createMoorline, type Moorline, runtimeOf } from "../api/promises.ts";
import type { Ref } from "../machines/core/entity.ts";
import { startPostgres } from "../postgres/index.ts";
import { endProcesses } from "../process/end.ts";
import { Duration, parse } from "../scalars.ts";
import { Database } from "../sql/database.ts";
import { moveClock } from "./clock.ts";
import { type FakeDriver, fakeDriver, isFake } from "./fake-driver.ts";
import { type FakeProvider, fakeProvider } from "./fake-provider.ts";
import type { Scripting } from "./scripted/index.ts";
import type { AgentScript } from "./scripted/script.ts";

/** A Moorline to test against: real Postgres and real actors, with a fake far side and a clock that you move. */
export interface TestKit extends AsyncDisposable {
  /** The first node. `restart` replaces it. */
  readonly moorline: Moorline;
  /** The driver named `fake`. */
  readonly driver: FakeDriver;
  /** The provider named `fake`. */
  readonly provider: FakeProvider;
  /** What every node is started with, the database's URL and schema among it. */
  readonly options: Options & { readonly schema: string; readonly dataDir: string };
  /** Returns when no node has anything due, apart from watching runners and waiting for paused calls. */
  quiet(): Promise<void>;
  /** Moves the database's clock ahead, and then waits for quiet. */
  advance(duration: string | number): Promise<void>;
  /** From now on, `script` plays in place of the command of every managed run on a fake driver. */
  script(script: AgentScript): Promise<void>;
  /** Starts another node on the same database. */
  startNode(options?: Partial<Options>): Promise<Moorline>;
  /** Closes the first node, abandoning its calls in flight, and starts it again. */
  restart(options?: Partial<Options>): Promise<Moorline>;
  /** Closes every node, ends the processes that runs left behind, and removes the schema and all files. */
  close(): Promise<void>;
}

/** Starts a test kit, in a schema of its own. Without a `databaseUrl` it also starts a throwaway Postgres. */
export async function createTestKit(given: Partial<Options> = {}): Promise<TestKit> {
  const directory = await mkdtemp(join(tmpdir(), "moorline-kit-"));
  const postgres =
    given.databaseUrl === undefined ? await startPostgres({ directory: join(directory, "postgres") }) : null;
  const driver = fakeDriver();
  const provider = fakeProvider();
  const withFake = <T extends { name: string }>(fake: T, others: readonly T[] = []) =>
    others.some(({ name }) => name === fake.name) ? others : [fake, ...others];
  const options = {
    schema: `moorline_${randomBytes(6).toString("hex")}`,
    dataDir: join(directory, "data"),
    shutdownGrace: 0,
    ...given,
    databaseUrl: given.databaseUrl ?? postgres?.url ?? "",
    drivers: withFake<NonNullable<Options["drivers"]>[number]>(driver, given.drivers),
    providers: withFake<NonNullable<Options["providers"]>[number]>(provider, given.providers),
  };

  let current: AgentScript;
  let scripting: Promise<Scripting> | undefined;
  let toolsUrl: string | undefined;

  const nodes = new Set<Moorline>();
  const startNode = async (overrides: Partial<Options> = {}) => {
    const node = await createMoorline({ toolsUrl: () => toolsUrl, ...options, ...overrides });
    const close = node.close.bind(node);
    node.close = () => {
      nodes.delete(node);
      return close();
    };
    nodes.add(node);
    return node;
  };
  const removeFiles = async () => {
    await postgres?.stop();
    await rm(directory, { recursive: true, force: true });
  };
  let first = await startNode().catch(async (error: unknown) => {
    await removeFiles();
    throw error;
  });
  // The kit's own connection, which outlasts any node.
  const { databaseUrl, databaseTls, databasePassword, schema, dataDir } = options;
  const reach = { databaseUrl, databaseTls, databasePassword };
  const client = await createMoorline({ ...reach, schema, dataDir, supervise: false, poolSize: 1 });
  const database = await runtimeOf(client).runPromise(Effect.service(Database));

  const fakes = [driver, provider, ...options.drivers.filter(isFake)];
  const isPaused = ({ id }: Ref) => fakes.some(({ faults }) => faults.isHolding(id));
  const quietOne = Effect.gen(function* () {
    const { running } = yield* Supervisor;
    if (running !== null) yield* Effect.retry(running.quiet(isPaused), { while: (error) => error.retryable });
    return running?.pulse().steps ?? 0;
  });
  // One node's step may be another's work, so go round until a whole round changes nothing.
  const quiet = async () => {
    for (let before = -1, steps = 0; steps !== before; ) {
      before = steps;
      steps = 1;
      for (const node of nodes) steps += await runtimeOf(node).runPromise(quietOne);
    }
  };

  let offsetMs = 0;
  let closing: Promise<void> | undefined;
  const close = async () => {
    await Promise.all([...nodes].map((node) => node.close()));
    await endProcesses({ directory: join(directory, "data") }, { graceMs: 0 });
    (await scripting?.catch(() => null))?.close();
    if (postgres === null && given.schema === undefined) {
      await Effect.runPromise(database.transaction(({ exec }) => exec(`drop schema ${database.schema} cascade`)));
    }
    await client.close();
    await removeFiles();
  };

  return {
    get moorline() {
      return first;
    },
    driver,
    provider,
    options,
    quiet,
    startNode,
    script: async (script) => {
      current = script;
      const lent = { directory, drivers: options.drivers.filter(isFake), database, client };
      scripting ??= import("./scripted/index.ts").then(({ startScripting }) =>
        startScripting(lent, (agent) => current(agent)),
      );
      ({ toolsUrl } = await scripting);
    },
    advance: async (duration) => {
      const byMs = await Effect.runPromise(parse(Duration, duration));
      offsetMs += byMs;
      await Effect.runPromise(moveClock(database, offsetMs, byMs));
      for (const node of nodes)
        await runtimeOf(node).runPromise(Effect.map(Effect.service(Node), (state) => state.forgetTheTime()));
      await quiet();
    },
    restart: async (overrides) => {
      await first.close();
      first = await startNode(overrides);
      return first;
    },
    close: () => (closing ??= close()),
    [Symbol.asyncDispose]: () => (closing ??= close()),
  };
}
