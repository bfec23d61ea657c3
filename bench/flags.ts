import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { measures } from "./measures/index.ts";
import { systems } from "./systems/system.ts";

const sizes = {
  repeats: [3, "interleaved runs of each measure"],
  runs: [2000, "whole runs under load"],
  "warm-up-runs": [1000, "whole runs before those that are measured"],
  "in-flight": [64, "whole runs at once"],
  "lone-runs": [200, "whole runs, one at a time"],
  checkouts: [20, "new checkouts, each way"],
  leases: [10_000, "in a drain; backlog also drains ten times as many"],
  "warm-up": [10_000, "leases that each node drains before it is measured"],
  samples: [100, "wakes, and timers, in each run"],
  history: [1_000_000, "settled entities; a tenth as many wait"],
  "idle-seconds": [30, "for which statements are counted"],
  "takeover-seconds": [20, "after which there is said to be no takeover"],
  "steady-seconds": [600, "of steady load"],
} as const;

const groups: Record<string, string[]> = {
  runs: ["whole", "lone", "statements", "client", "workspace", "limited"],
  peers: ["noop", "50ms", "wake", "timer", "idle", "takeover", "restart"],
  scale: ["backlog", "history", "nodes"],
  all: Object.keys(measures),
};

const usage = `Usage: npm run bench -- [FLAGS]

  --systems A,B           of ${Object.keys(systems).join(", ")} (all)
  --measures A,B          (runs,peers), from these groups or by name:
                          runs: ${groups.runs?.join(", ")}
                          peers: ${groups.peers?.join(", ")}
                          scale: ${groups.scale?.join(", ")}
                          checkout, steady, all
${Object.entries(sizes)
  .map(([name, [size, meaning]]) => `  ${`--${name} N`.padEnd(24)}${meaning} (${size})`)
  .join("\n")}
  --json                  end with one line of medians, by system
  --out FILE              write every sample, the machine and the verdicts as JSON
  --chart FILE            draw the comparison as SVG
  --from FILE             measure nothing, and report what --out wrote; repeat it to merge files
  --profile DIRECTORY     write CPU profiles of Moorline's whole runs and drains, which slows them
  --baseline DIRECTORY    also measure the Moorline of another checkout, as the system "baseline"
  --show-statements       list what the measure "statements" counts`;

function pick(flag: string, given: string, known: string[], named: Record<string, string[]>): string[] {
  const names = given
    .split(/[\s,]+/)
    .filter(Boolean)
    .flatMap((name) => named[name] ?? name);
  if (names.length > 0 && names.every((name) => known.includes(name))) return [...new Set(names)];
  throw new Error(`--${flag} takes some of ${[...known, ...Object.keys(named)].join(", ")}`);
}

function parse(args: string[]) {
  const text = { type: "string" } as const;
  const { values } = parseArgs({
    args,
    options: {
      ...(Object.fromEntries(Object.keys(sizes).map((name) => [name, text])) as Record<
        keyof typeof sizes,
        typeof text
      >),
      systems: { ...text, default: "all" },
      measures: { ...text, default: "runs,peers" },
      out: text,
      chart: text,
      profile: text,
      baseline: text,
      "show-statements": { type: "boolean" },
      from: { ...text, multiple: true },
      json: { type: "boolean" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) {
    console.log(usage);
    process.exit(0);
  }
  const size = (name: keyof typeof sizes) => {
    const value = Number(values[name]?.replace(/[,_]/g, "") ?? sizes[name][0]);
    if (Number.isInteger(value) && value > 0) return value;
    throw new Error(`--${name} takes a whole number above zero`);
  };
  const baseline = values.baseline && resolve(values.baseline);
  if (baseline && !["src/index.ts", "node_modules"].every((part) => existsSync(join(baseline, part))))
    throw new Error("--baseline takes a checkout of Moorline in which npm ci has been run");
  const all = Object.keys(systems).filter((name) => name !== "baseline");
  const chosen = pick("systems", `${values.systems} ${baseline ? "baseline" : ""}`, Object.keys(systems), { all });
  if (!baseline && chosen.includes("baseline")) throw new Error("the system baseline needs --baseline");
  return {
    systems: chosen,
    measures: pick("measures", values.measures, Object.keys(measures), groups),
    repeats: size("repeats"),
    leases: size("leases"),
    warmUp: size("warm-up"),
    samples: size("samples"),
    runs: size("runs"),
    warmUpRuns: size("warm-up-runs"),
    inFlight: size("in-flight"),
    loneRuns: size("lone-runs"),
    history: size("history"),
    checkouts: size("checkouts"),
    idleSeconds: size("idle-seconds"),
    takeoverSeconds: size("takeover-seconds"),
    steadySeconds: size("steady-seconds"),
    json: values.json,
    out: values.out,
    chart: values.chart,
    from: values.from,
    baseline,
    showStatements: values["show-statements"],
    profile: values.profile && resolve(values.profile),
  };
}

export type Flags = ReturnType<typeof parse>;

export function readFlags(): Flags {
  try {
    return parse(process.argv.slice(2));
  } catch (error) {
    console.error(`${(error as Error).message}; see --help`);
    process.exit(2);
  }
}
