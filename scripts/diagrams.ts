// Usage: npm run diagrams [-- --check]
//
// Draws each machine for docs/machines.md. With --check it writes nothing, and fails if a drawing is stale.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { draw } from "../src/dashboard/chart/draw.ts";
import { type Graph, graphOf, mainPathOf } from "../src/dashboard/chart/graph.ts";
import { builtInKinds } from "../src/kinds/index.ts";
import { writeGenerated } from "./generated.ts";

const introduction = `# The machines

<!-- Written by \`npm run diagrams\`. Edit scripts/diagrams.ts or the machines. -->

Every entity is an XState machine, and these charts are drawn from the machines that run. The
[dashboard](dashboard.md) shows the same charts with an entity's state lit, and \`moorline/machines\` exports the machines.
Inner states may change between releases: program against an entity's \`status\`.

| In a chart | Means |
|---|---|
| A dot before a name | The state that its parent starts in |
| Green | The main path: the transitions that have a \`description\`, and the states that they join |
| A dotted state | It only chooses the next, so no entity is ever found in it |
| \`calls stop\` | The effect that is carried out while in that state |
| Dashed boxes | Parallel regions, all active at once |
| \`stop.done\` | The result \`done\` of the effect \`stop\` |
| \`after retention\` | A stored timer |
| \`[isHeld]\` | A guard. \`[…]\` is one with no name, and \`[else]\` is taken if no other is |
| An arrow from the edge of a box | Taken from any state inside it |
| \`if [isHeld]\`, or no event | Taken as soon as its guard allows |

Events that leave the state as it is are not drawn. The dashboard draws a host's own machine by the same rules.
`;

const root = join(import.meta.dirname, "..");
const style = await readFile(join(root, "src/dashboard/browser/styles/chart.css"), "utf8");

const files = new Map<string, string>();

/** Draws a graph into its file, and gives the Markdown that shows it. */
async function picture(name: string, caption: string, graph: Graph): Promise<string> {
  const image = `images/machines/${name}.svg`;
  const svg = await draw(graph);
  files.set(`docs/${image}`, `${svg.replace("<defs>", `<style><![CDATA[\n${style}]]></style>\n<defs>`)}\n`);
  return `![${caption}](${image})`;
}

let page = introduction;
for (const { name: kind, about, lifecycle } of builtInKinds) {
  const graph = graphOf(lifecycle.machine);
  const main = mainPathOf(graph);
  const paragraphs = [
    `## ${kind.charAt(0).toUpperCase()}${kind.slice(1)}`,
    about,
    graph.root.about,
    ...(main === null
      ? []
      : [await picture(`${kind}-main`, `The main path of the ${kind}`, main), "The whole chart adds every other way:"]),
    await picture(kind, `The states of the ${kind}`, graph),
  ];
  page += `\n${paragraphs.filter(Boolean).join("\n\n")}\n`;
}
files.set("docs/machines.md", page);

await writeGenerated("diagrams", files);
