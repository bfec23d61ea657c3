// Whole runs: from the host's start until the sandbox's destruction is committed.
import { format, median, timed } from "../numbers.ts";
import type { Database, Node, Trial } from "../rig.ts";
import { postgresCpuMs } from "../usage.ts";
import type { LoneRun } from "../whole/flight.ts";
import { output } from "../whole/workload.ts";

/** One process that is host and worker, or the host apart from it, or one process whose runs share a workspace or a limit. */
export type Arrangement = "whole" | "client" | "workspace" | "limited";

interface Stage {
  readonly host: Node;
  readonly worker: Node;
  readonly together: (count: number) => Promise<unknown>;
  readonly oneByOne: (count: number) => Promise<LoneRun[]>;
}

async function requireEndState(trial: Trial, { pool }: Database, count: number): Promise<void> {
  const { rows } = await pool.query<Record<string, string>>(trial.system.whole!.endState, [output]);
  if (Object.values(rows[0]!).some((found) => Number(found) !== count))
    throw new Error(`${trial.name} ended ${count} runs with ${JSON.stringify(rows[0])}`);
}

/** Tells the client of the driver's calls, in batches, so that it keeps as many in flight as a host that could see them. */
async function relay(worker: Node, client: Node, count: number): Promise<void> {
  for (let told = 0; told < count; ) {
    const runs = await worker.ask.destroyedForClient();
    told += runs.length;
    await client.ask.hearDestroyed(runs);
  }
}

/** Starts the processes, warms them, measures, and checks what the database then holds. */
async function staged<T>(
  trial: Trial,
  database: Database,
  arrangement: Arrangement,
  measure: (stage: Stage) => Promise<T>,
): Promise<T> {
  const { url } = database.settings;
  const worker = await trial.coldNode();
  await worker.ask.openFlight({
    url,
    sharesWorkspace: arrangement === "workspace",
    isLimited: arrangement === "limited",
  });
  const host = arrangement === "client" ? await trial.coldNode() : worker;
  if (host !== worker) await host.ask.openFlight({ url, isClient: true });
  let started = 0;
  const together = (count: number) => {
    started += count;
    return Promise.all([host.ask.together(count, trial.flags.inFlight), host === worker || relay(worker, host, count)]);
  };
  const oneByOne = (count: number) => {
    started += count;
    return host.ask.oneByOne(count);
  };
  await together(trial.flags.warmUpRuns);
  const figures = await measure({ host, worker, together, oneByOne });
  await requireEndState(trial, database, started);
  return figures;
}

export async function underLoad(trial: Trial, arrangement: Arrangement): Promise<Record<string, number>> {
  const { runs } = trial.flags;
  return staged(trial, await trial.database(), arrangement, async ({ host, worker, together }) => {
    const spent = async () => ({
      node: (await worker.ask.cpuMs()) + (host === worker ? 0 : await host.ask.cpuMs()),
      postgres: postgresCpuMs(trial.server.directory),
    });
    const work = async () => {
      const before = await spent();
      const ms = await timed(() => together(runs));
      return { before, ms, after: await spent() };
    };
    const { before, ms, after } = await trial.profiled(worker, arrangement, () =>
      host === worker ? work() : trial.profiled(host, "client-host", work),
    );
    const nodeMs = (after.node - before.node) / runs;
    const postgresMs = after.postgres === null ? null : (after.postgres - before.postgres!) / runs;
    return {
      [`${arrangement}Runs`]: (runs / ms) * 1000,
      [`${arrangement}NodeCpuMs`]: nodeMs,
      ...(postgresMs === null ? {} : { [`${arrangement}AllCpuMs`]: nodeMs + postgresMs }),
    };
  });
}

export async function lone(trial: Trial): Promise<Record<string, number>> {
  const { loneRuns } = trial.flags;
  return staged(trial, await trial.database(), "whole", async ({ worker, oneByOne }) => {
    await oneByOne(Math.ceil(loneRuns / 4));
    const runs = await trial.profiled(worker, "lone", () => oneByOne(loneRuns));
    return {
      loneRunP50Ms: median(runs.map(({ wholeMs }) => wholeMs)),
      loneResultP50Ms: median(runs.map(({ resultMs }) => resultMs)),
    };
  });
}

function show(title: string, statements: string[], runs: number): void {
  const kinds = Map.groupBy(statements, (statement) => statement.replace(/'[^']*'|\d+/g, "?").slice(0, 150));
  console.error(title);
  for (const [text, { length }] of [...kinds].sort(([, a], [, b]) => b.length - a.length))
    console.error(`${format(length / runs).padStart(9)}  ${text}`);
}

/** Logging slows Postgres, so this is a trial of its own, in which nothing is timed. */
export async function statementsForRun(trial: Trial): Promise<Record<string, number>> {
  const { runs, loneRuns, showStatements } = trial.flags;
  const database = await trial.database();
  const during = await trial.logStatements(database);
  const each = async (how: string, count: number, work: (count: number) => Promise<unknown>) => {
    const statements = await during(() => work(count));
    if (statements.length === 0) throw new Error(`Postgres logged no statement of ${trial.name}`);
    if (showStatements) show(`${trial.name}, for each run ${how}:`, statements, count);
    return statements.length / count;
  };
  return staged(trial, database, "whole", async ({ together, oneByOne }) => ({
    statementsLoaded: await each("under load", runs, together),
    statementsAlone: await each("alone", loneRuns, oneByOne),
  }));
}
