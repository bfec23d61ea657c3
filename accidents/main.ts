// Does to a real supervisor what people and machines do, and checks that no work is lost and that the named fixes work.
// A seed fixes the accidents and the work. It cannot fix how real processes interleave.
import { spawnSync } from "node:child_process";
import { chmod, mkdir, mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import pg from "pg";
import { seeded } from "../chaos/random.ts";
import { startPostgres } from "../src/postgres/index.ts";
import { startClock } from "./clock.ts";
import { sabotages } from "./config.ts";
import { layouts, Machine } from "./machine.ts";
import { sh, Violation } from "./shell.ts";
import { Story } from "./story.ts";

const usage = "npm run accidents -- [--short] [--seeds N] [--seed S] [--accidents N] [--verbose] [--sabotage NAME]";

function readArguments() {
  const [flag, text] = [{ type: "boolean" }, { type: "string" }] as const;
  const { values } = parseArgs({
    options: { short: flag, verbose: flag, seeds: text, seed: text, accidents: text, sabotage: text },
  });
  const whole = (name: "seeds" | "seed" | "accidents", otherwise: number) => {
    const given = values[name]?.trim() ?? String(otherwise);
    if (!/^\d{1,9}$/.test(given)) throw new Error(`--${name} must be a whole number`);
    return Number(given);
  };
  const { sabotage = "", verbose = false } = values;
  if (sabotage && !(sabotage in sabotages))
    throw new Error(`--sabotage must be ${Object.keys(sabotages).join(" or ")}`);
  const seeds = whole("seeds", values.seed ? 1 : values.short ? 3 : 20);
  if (seeds === 0) throw new Error("--seeds must be at least 1");
  return { first: whole("seed", 1), seeds, rounds: whole("accidents", 4), sabotage, verbose };
}

let settings: ReturnType<typeof readArguments>;
try {
  settings = readArguments();
  if (process.platform !== "linux" || process.getuid?.() !== 0)
    throw new Error("it mounts disks, so it needs root on Linux");
} catch (error) {
  console.error(`${(error as Error).message.split("\n")[0]}; usage: ${usage}`);
  process.exit(2);
}

// As the first process of namespaces of its own, it takes every mount and process with it, however it ends.
if (process.env.ACCIDENTS_DIRECTORY === undefined) {
  const directory = await realpath(await mkdtemp(join(tmpdir(), "moorline-accidents-")));
  // Under root, Postgres is another user and must pass through.
  await chmod(directory, 0o711);
  const flags = ["--pid", "--fork", "--kill-child", "--mount-proc", "--propagation", "private"];
  process.on("SIGINT", () => {});
  const { status } = spawnSync("unshare", [...flags, process.execPath, ...process.argv.slice(1)], {
    env: { ...process.env, ACCIDENTS_DIRECTORY: directory },
    stdio: "inherit",
  });
  await rm(directory, { recursive: true, force: true });
  process.exit(status ?? 1);
}
process.on("SIGINT", () => process.exit(130));
await sh("mount --make-rshared /");

const { first, seeds, rounds, sabotage, verbose } = settings;
const root = process.env.ACCIDENTS_DIRECTORY;
const postgres = await startPostgres({ directory: join(root, "postgres"), settings: { fsync: false } });

/** Plays one seed on a machine and a database of its own, and says whether it was clean. */
async function play(seed: number): Promise<boolean> {
  const started = performance.now();
  const directory = join(root, String(seed));
  await mkdir(directory);
  const admin = new pg.Pool({ connectionString: postgres.url });
  await admin.query(`create database seed_${seed}`).finally(() => admin.end());
  const databaseUrl = postgres.url.replace(/postgres$/, `seed_${seed}`);
  const layout = seeded(seed, "layout").pick(layouts);
  const machine = new Machine({ directory, databaseUrl, layout, sabotage });
  const clock = await startClock(databaseUrl);
  const seconds = () => ((performance.now() - started) / 1000).toFixed(1);
  const story = new Story(seed, machine, clock, (line) => verbose && console.error(`${seconds()} ${line}`));
  try {
    story.tell(`the data directory is ${layout}`);
    await machine.build();
    await story.play(rounds);
    const tally = `${rounds} accidents, ${story.ledger.written} pieces of work, ${story.operator.fixes} fixes`;
    console.log(`seed ${seed}: clean, with ${tally}, in ${seconds()} s`);
    return true;
  } catch (error) {
    const verdict = error instanceof Violation ? error.message : (error as Error).stack;
    const log = await sh(`grep -v '"INFO"' $1/supervisor.log | tail -n 10 | cut -c 1-400`, directory);
    const told = [
      `seed ${seed}: ${verdict}`,
      "The story:",
      ...story.lines,
      ...(log ? ["The supervisor's log:", log] : []),
    ];
    const again = `--seed ${seed} --accidents ${rounds}${sabotage && ` --sabotage ${sabotage}`}`;
    console.log(`${told.join("\n").replaceAll(`${machine.disks}/`, "")}\nAgain: npm run accidents -- ${again}\n`);
    return false;
  } finally {
    await machine.takeDown();
    await clock.close();
  }
}

const failed: number[] = [];
for (let seed = first; seed < first + seeds; seed++) if (!(await play(seed))) failed.push(seed);
await postgres.stop("immediate");
const summary = `${seeds - failed.length} of ${seeds} seeds are clean${failed.length > 0 ? `; not ${failed.join(", ")}` : ""}`;
process.stdout.write(`${summary}\n`, () => process.exit(failed.length > 0 ? 1 : 0));
