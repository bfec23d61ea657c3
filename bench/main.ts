import { rmSync } from "node:fs";
import { mkdir, mkdtemp, readFile, writeFile } from "node:fs/promises";
import { availableParallelism, cpus, tmpdir, totalmem } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { startPostgres } from "../src/postgres/index.ts";
import { chart } from "./chart.ts";
import { readFlags } from "./flags.ts";
import { measures } from "./measures/index.ts";
import { format } from "./numbers.ts";
import { judge, mediansOf, type Samples, tables } from "./report.ts";
import { type Server, Trial } from "./rig.ts";
import { baselineVariable } from "./systems/source.ts";

const flags = readFlags();
if (flags.baseline) process.env[baselineVariable] = flags.baseline;
const samples: Samples = {};

function note(system: string, figure: string, values: readonly (number | null)[]): void {
  ((samples[system] ??= {})[figure] ??= []).push(...values.map((value) => value ?? Infinity));
}

/** Each repeat goes round the systems, starting one further on, so that none always follows the same other. */
async function take(server: Server, name: string): Promise<void> {
  const { trials, applies, together, once } = measures[name]!;
  const systems = flags.systems.filter(applies);
  for (let repeat = 0; repeat < (once ? 1 : flags.repeats); repeat++) {
    const order = systems.map((_, index) => systems[(index + repeat) % systems.length]!);
    for (const trial of trials) {
      const measure = async (system: string) => {
        const figures = Object.entries(await Trial.run(server, system, trial));
        for (const [figure, value] of figures) note(system, figure, [value]);
        console.error(`${system}: ${figures.map(([figure, value]) => `${figure} ${format(value)}`).join(", ")}`);
      };
      if (together) await Promise.all(order.map(measure));
      else for (const system of order) await measure(system);
    }
  }
}

async function save(setting: object): Promise<void> {
  if (flags.out)
    await writeFile(flags.out, `${JSON.stringify({ ...setting, samples, verdicts: judge(samples) }, null, 2)}\n`);
  if (flags.chart) await writeFile(flags.chart, chart(samples));
}

async function measureAll(): Promise<void> {
  if (flags.profile) await mkdir(flags.profile, { recursive: true });
  const directory = await mkdtemp(join(tmpdir(), "moorline-bench-"));
  const settings = { max_connections: 300, shared_buffers: "512MB", max_wal_size: "4GB", log_line_prefix: "%d " };
  const postgres = await startPostgres({ directory, settings });
  process.on("exit", () => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));
  const abandon = () => void postgres.stop("immediate").then(() => process.exit(1));
  process.on("SIGINT", abandon).on("SIGTERM", abandon);
  const admin = new pg.Pool({ connectionString: postgres.url }).on("error", () => {});
  try {
    const { rows } = await admin.query(
      "select current_setting('server_version') postgres, current_setting('fsync') fsync",
    );
    const memoryGb = Math.round(totalmem() / 2 ** 30);
    const machine = {
      cpu: cpus()[0]?.model,
      cores: availableParallelism(),
      memoryGb,
      node: process.version,
      ...rows[0],
    };
    const server = { url: postgres.url, directory, admin, flags, templates: new Map() };
    const { json: _json, out: _out, chart: _chart, baseline: _baseline, profile, ...sizes } = flags;
    for (const name of flags.measures) {
      await take(server, name);
      await save({ machine, settings, sizes, profiled: profile !== undefined });
    }
  } finally {
    await admin.end();
    await postgres.stop("immediate");
  }
}

async function merge(files: string[]): Promise<void> {
  const sources = [];
  for (const file of files) {
    const { samples: saved, verdicts: _, ...source } = JSON.parse(await readFile(file, "utf8"));
    for (const [system, figures] of Object.entries(saved as Samples)) {
      for (const [figure, values] of Object.entries(figures)) note(system, figure, values);
    }
    sources.push(source);
  }
  await save({ sources });
}

await (flags.from ? merge(flags.from) : measureAll());
console.log(tables(samples));
if (flags.json) console.log(JSON.stringify(mediansOf(samples)));
