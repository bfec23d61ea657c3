// Measures what limits and pools cost and give, with host and supervisor in this process.
// Usage: npm run bench:sharing -- [--json]
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import pg from "pg";
import type { Moorline, Options } from "../src/index.ts";
import { createTestKit, fakeDriver, type TestKit } from "../src/testing/index.ts";
import { format, median, timed } from "./numbers.ts";
import { numbers } from "./systems/leases.ts";

const { values } = parseArgs({ options: { json: { type: "boolean" } } });
const figures: Record<string, number> = {};
const workMs = 20;

function report(title: string, samples: readonly number[]): void {
  figures[title] = median(samples);
  const range = `, the median of ${samples.length} from ${format(Math.min(...samples))} to ${format(Math.max(...samples))}`;
  console.log(`${title}: ${format(median(samples))}${samples.length > 1 ? range : ""}`);
}

async function withKit(options: Partial<Options>, use: (kit: TestKit) => Promise<void>): Promise<void> {
  const kit = await createTestKit({ callsPerDriver: 1000, ...options });
  await use(kit).finally(() => kit.close());
}

let tasks = 0;
const start = async (api: Moorline, tenant: string, leases: { driver: string }[] = []) =>
  (await api.runs.start({ taskId: `task-${++tasks}`, leases, disposition: "destroy" }, { tenant })).runId;
const running = (api: Moorline, tenant: string, id: string) =>
  api.waitFor({ kind: "run", id, status: "running" }, { tenant });

/** Adds this many waiters for the tenant `busy`, through a client, so that the node has none of them in memory. */
async function queue(kit: TestKit, count: number): Promise<void> {
  const client = await kit.startNode({ supervise: false });
  await kit.moorline.node.drain();
  const last = tasks + count;
  await Promise.all(
    numbers(250).map(async () => {
      while (tasks < last) await start(client, "busy");
    }),
  );
  await client.close();
  await kit.moorline.node.resume();
}

/** One permit for everything. Each of the busy tenant's runs holds it for `workMs`. */
async function fairness(): Promise<void> {
  const turnsAt: number[] = [];
  let api: Moorline;
  const onRunStarted = ({ runId }: { runId: string }, { tenant }: { tenant: string }) => {
    if (tenant !== "busy") return;
    turnsAt.push(performance.now());
    // The kit may have closed by then.
    sleep(workMs)
      .then(() => api.runs.complete({ runId, verdict: "done" }, { tenant }))
      .catch(() => {});
  };
  await withKit({ hooks: { onRunStarted } }, async (kit) => {
    api = kit.moorline;
    const quietStarts = async () => {
      const samples = [];
      for (const round of numbers(60)) {
        await sleep(3 * workMs + (round % workMs));
        let runId = "";
        samples.push(await timed(async () => running(api, "quiet", (runId = await start(api, "quiet")))));
        await api.runs.complete({ runId, verdict: "done" }, { tenant: "quiet" });
      }
      return samples.slice(20);
    };
    await api.limits.set({ everything: true, running: 1 });
    report("A quiet tenant's start, alone (ms)", await quietStarts());
    await queue(kit, 10_000);
    await sleep(2000);
    report(
      "One turn (ms)",
      turnsAt
        .slice(-20)
        .map((at, index, all) => at - (all[index - 1] ?? at))
        .slice(1),
    );
    report("A quiet tenant's start, behind 10,000 (ms)", await quietStarts());
  });
}

/** From the end of the one run that has the permit until the next is running. */
async function admission(): Promise<void> {
  let onStarted: (runId: string) => void;
  await withKit({ hooks: { onRunStarted: ({ runId }) => onStarted(runId) } }, async (kit) => {
    const { moorline: api } = kit;
    const next = () => new Promise<string>((resolve) => (onStarted = resolve));
    await api.limits.set({ running: 1 }, { tenant: "busy" });
    let [runId] = await Promise.all([next(), start(api, "busy")]);
    for (const [waiters, more] of [
      ["1,000", 1200],
      ["100,000", 99_200],
    ] as const) {
      await queue(kit, more);
      await kit.quiet();
      const samples = [];
      for (const _ of numbers(200)) {
        const ending = { runId, verdict: "done" } as const;
        samples.push(
          await timed(
            async () => ([runId] = await Promise.all([next(), api.runs.complete(ending, { tenant: "busy" })])),
          ),
        );
      }
      report(`From one run's end to the next one's start, with ${waiters} waiting (ms)`, samples.slice(100));
    }
  });
}

async function pool(): Promise<void> {
  const fake = fakeDriver("slow");
  const slow: typeof fake = { ...fake, acquire: (call) => sleep(2000).then(() => fake.acquire(call)) };
  await withKit({ drivers: [slow] }, async ({ moorline: api, options }) => {
    const draw = () => timed(async () => running(api, "acme", await start(api, "acme", [{ driver: "slow" }])));
    await api.pools.set({ poolId: "p", driver: "slow", size: 40 });
    const refilled = async () => {
      await sleep(500);
      await api.waitFor({ kind: "pool", id: "p", status: "full" });
    };
    await refilled();
    const alone = [];
    for (const _ of numbers(30)) alone.push(await draw());
    report("A start from a pool, whose driver takes 2 s (ms)", alone.slice(10));
    await refilled();
    report("The same, 40 at once (ms)", await Promise.all(numbers(40).map(draw)));
    const client = new pg.Client(options.databaseUrl);
    await client.connect();
    const refusals = await client.query(`select from ${options.schema}.journal where event->>'type' = 'lease.refused'`);
    await client.end();
    report("Refusals", [refusals.rows.length]);
  });
}

for (const measure of [pool, fairness, admission]) await measure();
if (values.json) console.log(JSON.stringify(figures));
