import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { measures } from "./measures/index.ts";
import { systems } from "./systems/system.ts";

const sizes = {
  repeats: [3, "interleaved runs of each measure"],
  leases: [10_000, "in a drain; backlog also drains ten times as many"],
  "warm-up": [10_000, "leases that each node drains before it is measured"],
  samples: [100, "wakes, and timers, in each run"],
  runs: [1000, "whole runs"],
  history: [1_000_000, "settled entities; a tenth as many wait"],
  "idle-seconds": [30, "for which statements are counted"],
  "takeover-seconds": [20, "after which there is said to be no takeover"],
  "steady-seconds": [600, "of steady load"],
} as const;

const groups: Record<string, string[]> = {
  peers: ["noop", "50ms", "wake", "timer", "idle", "takeover", "restart"],
  scale: ["backlog", "history", "runs", "nodes"],
  all: Object.keys(measures),
};

const usage = `Usage: npm run bench -- [FLAGS]

  --systems A,B           of ${Object.keys(systems).join(", ")} (all)
  --measures A,B          (peers), from these groups or by name:
                          peers: ${groups.peers?.join(", ")}
                          scale: ${groups.scale?.join(", ")}
                          steady, all
${Object.entries(sizes)
  .map(([name, [size, meaning]]) => `  ${`--${name} N`.padEnd(24)}${meaning} (${size})`)
  .join("\n")}
  --json                  end with one line of medians, by system
  --out FILE              write every sample, the machine and the verdicts as JSON
  --chart FILE            draw the comparison as SVG
  --from FILE             measure nothing, and report what --out wrote; repeat it to merge files
  --profile DIRECTORY     write CPU profiles of Moorline's drains, which slows them`;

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
      measures: { ...text, default: "peers" },
      out: text,
      chart: text,
      profile: text,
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
  return {
    systems: pick("systems", values.systems, Object.keys(systems), { all: Object.keys(systems) }),
    measures: pick("measures", values.measures, Object.keys(measures), groups),
    repeats: size("repeats"),
    leases: size("leases"),
    warmUp: size("warm-up"),
    samples: size("samples"),
    runs: size("runs"),
    history: size("history"),
    idleSeconds: size("idle-seconds"),
    takeoverSeconds: size("takeover-seconds"),
    steadySeconds: size("steady-seconds"),
    json: values.json,
    out: values.out,
    chart: values.chart,
    from: values.from,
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
