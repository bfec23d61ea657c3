// Usage: npm run diagrams [-- --check]
//
// Draws each machine for docs/machines.md. With --check it writes nothing, and fails if a drawing is stale.
import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { draw } from "../src/dashboard/chart/draw.ts";
import { graphOf } from "../src/dashboard/chart/graph.ts";
import { builtInKinds } from "../src/kinds/index.ts";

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

const { values } = parseArgs({ options: { check: { type: "boolean" } } });
const root = join(import.meta.dirname, "..");
const style = await readFile(join(root, "src/dashboard/browser/chart.css"), "utf8");

const files = new Map<string, string>();
let page = introduction;
for (const { name: kind, about, lifecycle } of builtInKinds) {
  const image = `images/machines/${kind}.svg`;
  const svg = await draw(graphOf(lifecycle.machine));
  files.set(`docs/${image}`, `${svg.replace("<defs>", `<style><![CDATA[\n${style}]]></style>\n<defs>`)}\n`);
  page += `\n## ${kind.charAt(0).toUpperCase()}${kind.slice(1)}\n\n${about}\n\n![The states of the ${kind}](${image})\n`;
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
