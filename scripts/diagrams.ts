// Usage: npm run diagrams [-- --check]
//
// Draws each machine for docs/machines.md. With --check it writes nothing, and fails if a drawing is stale.
import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { draw } from "../src/dashboard/chart/draw.ts";
import { graphOf } from "../src/dashboard/chart/graph.ts";
import { type Kind, kinds } from "../src/machines/core/entity.ts";
import { machines } from "../src/machines/index.ts";

const introduction = `# The machines

<!-- Written by \`npm run diagrams\`. Edit scripts/diagrams.ts or the machines. -->

Every entity is an XState machine, and these charts are drawn from the machines that run. The
[dashboard](dashboard.md) shows the same charts with an entity's state lit, and \`moorline/machines\` exports the machines.
Inner states may change between releases: program against an entity's \`status\`.

| In a chart | Means |
|---|---|
| A dot before a name | The state that its parent starts in |
| Dashed boxes | Parallel regions, all active at once |
| \`stop.done\` | The result \`done\` of the effect \`stop\` |
| \`after retention\` | A stored timer |
| \`[isHeld]\` | A named guard. Guards without a name are not shown |
| An arrow with no event | Taken as soon as its guard allows |

Events that leave the state as it is are not drawn.
`;

const about: Record<Kind, string> = {
  task: "The host's unit of work. Its status moves apart from its ownership, which at most one run has.",
  run: `One execution of an agent. \`work\` goes from the queue, through hosted or managed execution and the export of its
files, to an end. \`custody\` decides when it lets go of what it holds.`,
  monitor: "A task's request to be woken later. `schedule` keeps the time, and `wake` follows the run that is started.",
  handover: "Passes a warm agent from one run to the next, and recovers if a restart interrupts that.",
  source: "A repository's settings, from which workspaces are made.",
  workspace: `A checkout from a provider. Once it is idle it is inspected, and it is removed only if nothing would be lost or
an operator discards it.`,
  lease: `A compute resource from a driver, from the intent to acquire it to its end. Stopping and destroying are separate
states, so that no retry turns one into the other.`,
  sweep: "Finds and destroys the resources that an unanswered `acquire` may have left behind.",
  errand: "One job that is retried until it is done or discarded, such as calling a host's hook.",
};

const { values } = parseArgs({ options: { check: { type: "boolean" } } });
const root = join(import.meta.dirname, "..");
const style = await readFile(join(root, "src/dashboard/browser/chart.css"), "utf8");

const files = new Map<string, string>();
let page = introduction;
for (const kind of kinds) {
  const image = `images/machines/${kind}.svg`;
  const svg = await draw(graphOf(machines[kind]));
  files.set(`docs/${image}`, `${svg.replace("<defs>", `<style><![CDATA[\n${style}]]></style>\n<defs>`)}\n`);
  page += `\n## ${kind.charAt(0).toUpperCase()}${kind.slice(1)}\n\n${about[kind]}\n\n![The states of the ${kind}](${image})\n`;
}
files.set("docs/machines.md", page);

for (const [name, text] of files) {
  const path = join(root, name);
  if (existsSync(path) && (await readFile(path, "utf8")) === text) continue;
  if (values.check) {
    console.error(`${name} is stale; run: npm run diagrams`);
    process.exitCode = 1;
  } else {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, text);
    console.log(`wrote ${name}`);
  }
}
