// Runs Moorline under load and faults, and judges it by the far side's own ledger.
// A seed fixes what each task does and the order of the faults. It cannot fix how real processes interleave.
import { chmod, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { type Size, Trial } from "./trial.ts";
import { buildWorld } from "./world.ts";

const usage = "npm run chaos -- [--json] [--short] [--seed N] [--entities N] [--faults N] [--managed N] [--minutes N]";

function readArguments(): Size & { readonly json: boolean; readonly minutes: number } {
  const [flag, text] = [{ type: "boolean" }, { type: "string" }] as const;
  const { values } = parseArgs({
    options: { json: flag, short: flag, seed: text, entities: text, faults: text, managed: text, minutes: text },
  });
  const whole = (name: "seed" | "entities" | "faults" | "managed" | "minutes", otherwise: number) => {
    const given = values[name]?.trim() ?? String(otherwise);
    if (!/^\d[\d,_]{0,14}$/.test(given)) throw new Error(`--${name} must be a whole number`);
    return Number(given.replaceAll(/[,_]/g, ""));
  };
  return {
    json: values.json === true,
    seed: whole("seed", 1),
    entities: whole("entities", values.short ? 1000 : 10_000),
    faults: whole("faults", values.short ? 25 : 100),
    managedRuns: whole("managed", values.short ? 10 : 200),
    minutes: Math.min(whole("minutes", 30), 24 * 60),
  };
}

let settings: ReturnType<typeof readArguments>;
try {
  settings = readArguments();
} catch (error) {
  console.error(`${(error as Error).message.split("\n")[0]}; usage: ${usage}`);
  process.exit(2);
}

const { seed, json, minutes } = settings;
const seconds = () => Math.round(performance.now() / 1000);
const say = (line: string) => console.error(`${String(seconds()).padStart(4)} s  ${line}`);
const directory = await mkdtemp(join(tmpdir(), "moorline-chaos-"));
// Under root, Postgres is another user and must pass through.
await chmod(directory, 0o711);
const steps: (() => Promise<unknown>)[] = [];
const takeDown = async (keepFiles: boolean) => {
  for (const step of steps.splice(0)) await step();
  if (!keepFiles) await rm(directory, { recursive: true, force: true });
};
for (const signal of ["SIGINT", "SIGTERM"])
  process.once(signal, () => void takeDown(false).finally(() => process.exit(1)));

const world = await buildWorld(seed, directory, (step) => steps.unshift(step));
const { ledger, far } = world;
const trial = new Trial(world, settings, say);
const outOfTime = sleep(minutes * 60_000).then(() => Promise.reject(new Error(`not over in ${minutes} minutes`)));
await Promise.race([trial.run(), outOfTime]).catch((error: Error) => ledger.accuse("stuck", error.message));

const violations = [...ledger.violations];
const report = {
  faults: trial.storm.faults,
  entities: trial.load.entities,
  violations: violations.length,
  nodesReplaced: trial.storm.injected["node replaced"] ?? 0,
  ...trial.figures,
  seed,
  seconds: seconds(),
  byFault: trial.storm.injected,
  byKind: ledger.counts(),
  farSide: { ...far.tally },
  mostAtOnce: ledger.meter.peak,
  limits: ledger.meter.limits,
  examples: violations.slice(0, 20),
};
await takeDown(violations.length > 0);
for (const { kind, detail } of report.examples) say(`${kind}: ${detail}`);
if (violations.length > 0) say(`the database and the nodes' logs are kept in ${directory}`);

const summary = `${report.violations} violations, with ${report.entities} entities and ${report.faults} faults (seed ${seed})`;
process.stdout.write(`${json ? JSON.stringify(report) : summary}\n`, () => process.exit(violations.length > 0 ? 1 : 0));
