import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { timed } from "../numbers.ts";
import { type Figures, type Site, until } from "./site.ts";

/** It is silent until something is written to its pipe, and then prints a line a second. */
const command = ["sh", "-c", "mkfifo go; pwd; read word <go; while :; do echo line; sleep 1; done"];
const startsAtOnce = 4;
const reserveBytes = 2e9;

/** A node that watches many real runs, or as many of them as fit in this machine's memory. */
export async function watching(site: Site, wanted: number, seconds: number): Promise<Figures> {
  const { client, pool, startNode, statementsDuring } = await site.fleet({ logStatements: true });
  const node = await startNode();
  const { residentMb: emptyMb } = await node.usage();
  const freeBefore = process.availableMemory();

  const runs: { runId: string; home: string }[] = [];
  let begun = 0;
  async function startRuns(): Promise<void> {
    while (begun < wanted && process.availableMemory() > reserveBytes) {
      const { runId } = await client.runs.start({ taskId: `t${++begun}`, command, leases: [{ driver: "remote" }] });
      const home = await until("a run's output", async () => (await client.runs.log({ runId })).text.trim(), 200);
      runs.push({ runId, home });
    }
  }
  await Promise.all(Array.from({ length: startsAtOnce }, startRuns));
  if (runs.length < wanted) console.log(`Only ${runs.length} of ${wanted} runs fit in this machine's memory.`);
  const eachMb = (freeBefore - process.availableMemory()) / 1e6 / runs.length;

  const claims = async () =>
    (await pool.query("select id, epoch from moorline.schedule where kind = 'run' and node is not null order by id"))
      .rows;
  async function measure(state: string): Promise<Figures> {
    await sleep(2000);
    const [held, before] = [await claims(), await node.usage()];
    let ms = 0;
    const statements = await statementsDuring(async () => (ms = await timed(() => sleep(seconds * 1000))));
    const after = await node.usage();
    if (held.length !== runs.length || JSON.stringify(held) !== JSON.stringify(await claims()))
      throw new Error("The node did not hold every run's claim throughout.");
    return {
      [`Node, ${state} (MB resident)`]: [after.residentMb],
      [`Node, ${state} (statements a second)`]: [(statements.length * 1000) / ms],
      [`Node, ${state} (% of a core)`]: [((after.cpuMs - before.cpuMs) * 100) / ms],
    };
  }

  const silent = await measure("while they are silent");
  const spread = runs.map(({ home }, index) =>
    sleep((1000 * index) / runs.length).then(() => writeFile(join(home, "go"), "go\n")),
  );
  await Promise.all(spread);
  const printing = await measure("while each prints a line a second");
  for (const { runId } of runs) {
    const lines = (await client.runs.log({ runId })).text.match(/^line$/gm)?.length ?? 0;
    if (lines < seconds) throw new Error(`The store has only ${lines} lines of the run ${runId}.`);
  }
  return {
    "Remote runs watched": [runs.length],
    "The machine's memory taken by each (MB)": [eachMb],
    "Node, before any run (MB resident)": [emptyMb],
    ...silent,
    ...printing,
  };
}
