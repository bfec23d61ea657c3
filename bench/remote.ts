// Measures remote runs on the built package: a cold start, a takeover, and a node that watches many.
// Usage: npm run bench:remote -- [--measures start,takeover,watch] [--rounds N] [--runs N] [--seconds N] [--json]
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { format, median } from "./numbers.ts";
import { type Figures, Site } from "./remote/site.ts";
import { coldStart, takeover } from "./remote/times.ts";
import { watching } from "./remote/watching.ts";

const { values } = parseArgs({
  options: {
    measures: { type: "string", default: "start,takeover,watch" },
    rounds: { type: "string", default: "7" },
    runs: { type: "string", default: "200" },
    seconds: { type: "string", default: "10" },
    json: { type: "boolean" },
  },
});

function refuse(why: string): never {
  console.error(why);
  process.exit(2);
}

const [rounds, runs, seconds] = (["rounds", "runs", "seconds"] as const).map((flag) =>
  /^[1-9]\d*$/.test(values[flag]) ? Number(values[flag]) : refuse(`--${flag} takes a whole number above zero`),
) as [number, number, number];
const measures = new Map<string, (site: Site) => Promise<Figures>>([
  ["start", (site) => coldStart(site, rounds)],
  ["takeover", takeover],
  ["watch", (site) => watching(site, runs, seconds)],
]);
const chosen = values.measures
  .split(",")
  .map((name) => measures.get(name) ?? refuse(`--measures takes some of ${[...measures.keys()].join()}`));

const site = await Site.open();
for (const name of ["SIGINT", "SIGTERM"]) process.on(name, () => void site.close().finally(() => process.exit(1)));
try {
  console.log(`On Node ${process.versions.node} and ${cpus().length} × ${cpus()[0]?.model}`);
  const medians: Record<string, number> = {};
  for (const measure of chosen) {
    for (const [title, all] of Object.entries(await measure(site))) {
      medians[title] = median(all);
      const range = `, the median of ${all.length} from ${format(Math.min(...all))} to ${format(Math.max(...all))}`;
      console.log(`${title}: ${format(median(all))}${all.length > 1 ? range : ""}`);
    }
    await site.clear();
  }
  if (values.json) console.log(JSON.stringify(medians));
} finally {
  await site.close();
}
