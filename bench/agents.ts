// Measures a cold and a warm start through the public API, and an idle runner's memory, on the built package.
// Usage: npm run bench:agents -- [--rounds N] [--json]
import { execFileSync } from "node:child_process";
import { cpus } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { format, median, monotonicMs, timed } from "./numbers.ts";

const { values } = parseArgs({ options: { rounds: { type: "string", default: "9" }, json: { type: "boolean" } } });
const rounds = Number(values.rounds);
if (!Number.isInteger(rounds) || rounds < 1) {
  console.error("--rounds takes a whole number above zero");
  process.exit(2);
}

// From source, runner and agent would also strip their own types.
const built = join(import.meta.dirname, "../dist");
const { createTestKit }: typeof import("../src/testing/index.ts") = await import(`${built}/testing/index.js`);
// The address opens each runner's relay, as in real use. Nothing calls it.
const kit = await createTestKit({ toolsUrl: "http://127.0.0.1/unused" });
const { moorline } = kit;

async function prompt(taskId: string) {
  const { runId } = await moorline.runs.start({
    taskId,
    command: [process.execPath, `${built}/demo/agent.js`],
    acp: { prompt: "say hello" },
    leases: [{ driver: "local", policy: "reuse_by_workspace" }],
    disposition: "keep_running",
  });
  const run = await moorline.waitFor({ kind: "run", id: runId });
  if (run.status !== "succeeded") throw new Error(`A run ended as ${run.status}: ${run.detail}`);
  return run;
}

async function idleMegabytes(runId: string): Promise<number> {
  await sleep(1000);
  const { runnerPid } = await moorline.explain({ kind: "run", id: runId });
  return (Number(String(execFileSync("ps", ["-o", "rss=", "-p", String(runnerPid)]))) * 1024) / 1e6;
}

async function measure(taskId: string) {
  const coldMs = await timed(() => prompt(taskId));
  await kit.quiet();
  const warmAt = monotonicMs();
  const { id, handedOverFrom, leases } = await prompt(taskId);
  const warmMs = monotonicMs() - warmAt;
  if (handedOverFrom === null) throw new Error("The second run did not get the warm agent.");
  const idleAcpMb = await idleMegabytes(id);
  await moorline.discard({ kind: "lease", id: leases[0]!.id });

  const { runId } = await moorline.runs.start({ taskId, command: ["sh", "-c", "echo up; exec sleep 60"] });
  while ((await moorline.runs.log({ runId })).text === "") await sleep(20);
  const idleCommandMb = await idleMegabytes(runId);
  await moorline.runs.cancel(runId);
  await kit.quiet();
  return { coldMs, warmMs, idleAcpMb, idleCommandMb };
}

const titles = {
  coldMs: "Cold run, from start to result (ms)",
  warmMs: "Warm run, from start to result (ms)",
  idleAcpMb: "Idle runner, warm ACP agent (MB resident)",
  idleCommandMb: "Idle runner, plain command (MB resident)",
};

try {
  await measure("warm-up");
  const samples: Awaited<ReturnType<typeof measure>>[] = [];
  for (let round = 0; round < rounds; round++) samples.push(await measure(`task${round}`));

  console.log(`Medians of ${rounds}, on Node ${process.versions.node} and ${cpus().length} × ${cpus()[0]?.model}`);
  const medians: Record<string, number> = {};
  for (const [name, title] of Object.entries(titles)) {
    const all = samples.map((sample) => sample[name as keyof typeof titles]);
    medians[name] = median(all);
    console.log(`${title}: ${format(median(all))}, from ${format(Math.min(...all))} to ${format(Math.max(...all))}`);
  }
  if (values.json) console.log(JSON.stringify(medians));
} finally {
  await kit.close();
}
