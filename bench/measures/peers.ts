// What is measured of every system, in the same way.
import { setTimeout } from "node:timers/promises";
import { median, monotonicMs, percentile, timed } from "../numbers.ts";
import type { Database, Node, Trial } from "../rig.ts";
import { numbers } from "../systems/leases.ts";
import type { Host } from "../systems/system.ts";

/** Leases a second, from the call that starts the node until every result and all bookkeeping is committed. */
export async function drain(trial: Trial, leases: number, delayMs: number, profile: string): Promise<number> {
  const count = trial.sized(leases);
  const node = await trial.warmNode();
  const database = await trial.backlog(count);
  await database.pool.query("select");
  const work = async () => {
    await node.ask.start(database.settings, delayMs);
    await node.ask.called(count);
    await trial.finished(database);
  };
  const ms = await trial.profiled(node, profile, () => timed(work));
  await trial.requireSettled(database, count);
  return (count / ms) * 1000;
}

/** Ends a run in a host's transaction. Says how long the ending took, and when COMMIT was sent. */
export async function commit({ pool }: Database, end: Awaited<ReturnType<Host["begin"]>>) {
  const client = await pool.connect();
  try {
    await client.query("begin");
    const endingMs = await timed(() => end(client));
    const sentAt = monotonicMs();
    await client.query("commit");
    return { endingMs, sentAt };
  } finally {
    client.release();
  }
}

/** Ends runs one at a time, at uneven intervals that fall in step with no poll. The first fifth is warm-up. */
export async function wakes(trial: Trial, database: Database, { ask }: Node, first = 0) {
  const host = await trial.host(database);
  const leases = numbers(Math.ceil(trial.flags.samples * 1.25)).map((lease) => first + lease);
  const endings = await Promise.all(leases.map((lease) => host.begin(lease)));
  const commits = [];
  for (const [index, end] of endings.entries()) {
    await setTimeout(15 + ((index * 7) % 20));
    commits.push({ lease: leases[index]!, ...(await commit(database, end)) });
  }
  await ask.called(leases.length);
  await trial.finished(database);
  const calls = await ask.calls();
  const kept = commits.slice(-trial.flags.samples);
  return {
    wakeP50Ms: median(kept.map(({ lease, sentAt }) => calls.get(lease)!.monotonicMs - sentAt)),
    hostMs: median(kept.map(({ endingMs }) => endingMs)),
  };
}

async function migrated(trial: Trial, database: Database): Promise<void> {
  await (await trial.system.connect(database.settings, database.pool)).close();
}

/** A warm node, at work on an empty database. */
export async function running(trial: Trial, keepHistory?: string): Promise<[Database, Node]> {
  const node = await trial.warmNode();
  const database = await trial.database({ template: await trial.template("nothing", migrated) });
  await node.ask.start({ ...database.settings, keepHistory });
  return [database, node];
}

/** How late calls come that were asked for at times 20 ms apart. The first fifth is warm-up. */
export async function timers(trial: Trial) {
  const [database, { ask }] = await running(trial);
  const host = await trial.host(database);
  const leases = numbers(Math.ceil(trial.flags.samples * 1.25));
  // A rehearsal shows how long setting them takes, so that all are set before the first is due.
  const tomorrow = new Date(Date.now() + 86_400_000);
  const settingMs = await timed(() =>
    Promise.all(leases.map((lease) => host.schedule(leases.length + lease, tomorrow))),
  );
  const from = Date.now() + 2 * settingMs + 200;
  const dueAt = (lease: number) => Math.round(from + 20 * lease);
  await Promise.all(leases.map((lease) => host.schedule(lease, new Date(dueAt(lease)))));
  await ask.called(leases.length);
  const calls = await ask.calls();
  const lateness = leases.map((lease) => calls.get(lease)!.epochMs - dueAt(lease));
  return {
    timerP99Ms: percentile(lateness.slice(-trial.flags.samples), 99),
    timerP50Ms: median(lateness.slice(-trial.flags.samples)),
    firstTimerMs: lateness[0]!,
    timersEarly: lateness.filter((ms) => ms < 0).length,
  };
}

/** The statements that ending a run adds to the host's transaction, and those of a node that has then gone idle. */
export async function statements(trial: Trial) {
  const database = await trial.database({ template: await trial.template("nothing", migrated) });
  const logged = await trial.logStatements(database);
  const during = async (work: () => Promise<unknown>) => (await logged(work)).length;
  const host = await trial.system.connect(database.settings, database.pool);
  // The first may fill a cache.
  await commit(database, await host.begin(1));
  const end = await host.begin(2);
  const beginAndCommit = 2;
  const hostStatements = (await during(() => commit(database, end))) - beginAndCommit;
  await host.close();

  const { ask } = await trial.coldNode();
  await ask.start(database.settings);
  await trial.finished(database);
  // Long enough for the claims that it took to have expired, had it kept them.
  await setTimeout(Math.min(trial.flags.idleSeconds, 12) * 1000);
  return { hostStatements, idleStatements: await during(() => setTimeout(trial.flags.idleSeconds * 1000)) };
}

/** Seconds until calls that were in flight at `kill -9` are made again, by another host's node or after a restart. */
export async function takeover(trial: Trial, by: "another host" | "a restart"): Promise<number> {
  const count = 10;
  const database = await trial.database({ takeover: true });
  await (await trial.host(database)).seed(count);
  const [victim, heir] = await Promise.all([trial.coldNode(), trial.coldNode()]);
  await victim.ask.start(database.settings, 100_000);
  await victim.ask.called(count);
  if (by === "another host") await heir.ask.start({ ...database.settings, host: "second" });
  const killedAt = monotonicMs();
  await victim.kill();
  if (by === "a restart") await heir.ask.start(database.settings);
  return Promise.race([
    heir.ask.called(count).then(() => (monotonicMs() - killedAt) / 1000),
    setTimeout(trial.flags.takeoverSeconds * 1000, Infinity, { ref: false }),
  ]);
}
