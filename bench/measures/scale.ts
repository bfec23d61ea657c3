// What is measured of Moorline alone.
import { setTimeout } from "node:timers/promises";
import type { Moorline } from "../../src/index.ts";
import { cloneTask } from "../clone.ts";
import { median, monotonicMs, timed } from "../numbers.ts";
import type { Database, Trial } from "../rig.ts";
import { numbers } from "../systems/leases.ts";
import { clientOf, cloneLease, result } from "../systems/moorline.ts";
import { sourceOf } from "../systems/source.ts";
import { commit, running, wakes } from "./peers.ts";

async function connect(trial: Trial, { settings }: Database): Promise<Moorline> {
  const client = await clientOf(await sourceOf(trial.name), settings.url);
  trial.defer(() => client.close());
  return client;
}

/** Leases a second with a 50 ms driver, for nodes that share one backlog. */
export async function sharedDrain(trial: Trial, count: number): Promise<number> {
  const { leases } = trial.flags;
  const nodes = await Promise.all(numbers(count).map(() => trial.warmNode()));
  const database = await trial.backlog(leases);
  const ms = await timed(async () => {
    await Promise.all(nodes.map(({ ask }, index) => ask.start({ ...database.settings, host: `host-${index}` }, 50)));
    await trial.finished(database, 25);
  });
  await trial.requireSettled(database, leases);
  return (leases / ms) * 1000;
}

/** A database with this many settled entities (a third each of tasks, runs and leases) and waiting monitors. */
function history(trial: Trial, settled: number, waiting: number): Promise<string> {
  return trial.template(`${settled} settled, ${waiting} waiting`, async (filling, database) => {
    const host = await filling.host(database);
    if (settled === 0) return;
    await host.seed(1);
    const { ask } = await filling.coldNode();
    await ask.start(database.settings);
    await filling.finished(database);
    await ask.stop();
    await host.schedule(0, new Date(Date.now() + 86_400_000));
    await cloneLease(database.pool, Math.ceil(settled / 3));
    await filling.requireSettled(database, Math.ceil(settled / 3));
    await cloneTask(database.pool, "timer-0", waiting - 1, { "timer-0": "'timer-' || n" });
  });
}

let added = 0;

/** Start-up until a first call, wake time, memory and the two commonest queries, beside a history. */
export async function besideHistory(trial: Trial, settled: number, waiting: number) {
  // A large history is too slow to copy, so each trial adds its few runs to the same one.
  const name = await history(trial, settled, waiting);
  const database = settled === 0 ? await trial.database({ template: name }) : trial.open(name);
  const client = await connect(trial, database);
  const node = await trial.warmNode();
  const medianOf = async (work: () => Promise<number>) => {
    const times = [];
    for (const _ of numbers(9)) times.push(await work());
    return median(times);
  };
  const statusMs = await medianOf(() => timed(() => client.status()));
  const listMs = await medianOf(() => timed(() => client.list({ kind: "run" })));
  const host = await trial.host(database);
  const startUpMs = await medianOf(async () => {
    await commit(database, await host.begin(settled + ++added));
    const ms = await timed(() => node.ask.start(database.settings).then(() => node.ask.called(1)));
    await trial.finished(database);
    await node.ask.stop();
    return ms;
  });
  await node.ask.start(database.settings);
  const { wakeP50Ms } = await wakes(trial, database, node, settled + added);
  added += 2 * trial.flags.samples;
  return { startUpMs, wakeMs: wakeP50Ms, residentMb: await node.ask.residentMb(), statusMs, listMs };
}

/** Takes runs from start to result, 32 at a time, each with a lease that the driver acquires and destroys. */
async function load(client: Moorline, next: () => number | null): Promise<void> {
  const lane = async () => {
    for (let lease = next(); lease !== null; lease = next()) {
      const { runId } = await client.runs.start({
        taskId: `task-${lease}`,
        leases: [{ driver: "bench", spec: { lease } }],
      });
      await client.waitFor({ kind: "run", id: runId, status: "running" });
      await client.runs.complete({ runId, ...result });
    }
  };
  await Promise.all(numbers(32).map(lane));
}

/** Whole runs for as long as asked, with pruning. Compares the last quarter with the second, when it is warm. */
export async function steady(trial: Trial) {
  const windows = 20;
  const windowMs = (trial.flags.steadySeconds * 1000) / windows;
  const [database, { ask }] = await running(trial, `${Math.ceil(windowMs)}ms`);
  let started = 0;
  const samples: { rate: number; residentMb: number; entities: number }[] = [];
  const sample = async () => {
    while (samples.length < windows) {
      const [before, since] = [started, monotonicMs()];
      await setTimeout(windowMs);
      const rate = ((started - before) / (monotonicMs() - since)) * 1000;
      const { rows } = await database.pool.query("select count(*)::integer from moorline.entities");
      samples.push({ rate, residentMb: await ask.residentMb(), entities: rows[0].count });
      console.error("steady", JSON.stringify(samples.at(-1)));
    }
  };
  const client = await connect(trial, database);
  await Promise.all([sample(), load(client, () => (samples.length < windows ? ++started : null))]);
  const quarter = (index: number, of: keyof (typeof samples)[number]) =>
    median(samples.slice((index * windows) / 4, ((index + 1) * windows) / 4).map((one) => one[of]));
  return {
    steadyRateEarly: quarter(1, "rate"),
    steadyRateLate: quarter(3, "rate"),
    steadyMbEarly: quarter(1, "residentMb"),
    steadyMbLate: quarter(3, "residentMb"),
    steadyEntitiesEarly: quarter(1, "entities"),
    steadyEntitiesLate: quarter(3, "entities"),
  };
}
