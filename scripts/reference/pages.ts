// The pages of the reference that are written from the Schemas.
import { AskUsage } from "../../src/api/usage.ts";
import { commands } from "../../src/http/commands.ts";
import { operations } from "../../src/http/operations.ts";
import { queries } from "../../src/http/queries.ts";
import type { Route } from "../../src/http/route.ts";
import { toolDefinitions, toolInputs } from "../../src/tools/definitions.ts";
import { fieldsOf } from "./fields.ts";

const notice = "<!-- Written by `npm run reference`. Edit the comments in the Schemas, or scripts/reference. -->";

const introduction = `# Commands and queries

${notice}

Each heading is a method of the library, as in \`moorline.runs.start({ taskId: "t" })\`, and under it is its
[HTTP route](http.md). A method with an argument in its heading takes that one field bare. [The library](library.md) has
the last argument that they share, their answers and their errors.

| Type | Is |
|---|---|
| id | Text of 1 to 240 characters |
| string (N) | Text of at most N characters |
| duration | Text such as \`90s\` or \`2 days\`, or a number of milliseconds |
| time | ISO 8601 with an offset, such as \`2030-01-31T09:00:00Z\` |

An unknown field is refused. A field inside an optional one is required only if you give that one. With \`seen\`, a
command is refused [if what it acts on has changed](library.md#acting-on-what-you-saw).`;

/** The methods whose names do not follow from their routes. */
const named: Readonly<Record<string, string>> = {
  "/api/wait": "waitFor",
  "/api/changes": "follow",
  "/api/runs/log/stream": "runs.followLog",
  "/api/runs/transcript/stream": "runs.followTranscript",
  "/api/runs/input": "runs.input(runId)",
  "/api/runs/output": "runs.output(runId)",
  "/api/tasks/path": "tasks.path(taskId)",
  "/api/tasks/diff": "tasks.diff(taskId)",
  "/api/sources/delete": "sources.delete(sourceId)",
  "/api/tools/list": "tools.list(runId)",
  "/api/tools/token": "tools.token(runId)",
  "/api/settings/set-restoring": "settings.setRestoring(on)",
  "/api/settings/set-copies-may-act": "settings.setCopiesMayAct(on)",
  "/api/settings/drop-hook": "settings.dropHook(hook)",
  "/api/limits/all": "limits.list({ all: true })",
  "/api/usage/all": 'usage({ by: ["tenant"] })',
};
const withoutMethod = new Set(["/api/caller", "/metrics"]);

function methodOf({ endpoint: { path } }: Route): string {
  const dotted = path.replace("/api/", "").replaceAll("/", ".");
  return named[path] ?? dotted.replaceAll(/-(\w)/g, (_, letter: string) => letter.toUpperCase());
}

const groupOf = (route: Route) => /^(\w+)\./.exec(methodOf(route))?.[1] ?? "general";
const paragraphs = (parts: readonly string[]) => parts.filter(Boolean).join("\n\n");

function entry(route: Route, earlier: readonly Route[]): string {
  const { endpoint, summary, input } = route;
  // That route leaves its checks to the library, whose Schema therefore says more.
  const fields = fieldsOf(endpoint.path.startsWith("/api/usage") ? AskUsage : input);
  const alike = fields.startsWith("|") ? earlier.find((other) => other.input === input) : undefined;
  return paragraphs([
    `### \`${methodOf(route)}\``,
    `\`${endpoint.method} ${endpoint.path}\`${operations.includes(route) ? ", for operators" : ""}. ${summary}.`,
    alike === undefined ? fields : `It takes the same as \`${methodOf(alike)}\`.`,
  ]);
}

function api(): string {
  const routes = [...commands, ...queries, ...operations].filter(({ endpoint }) => !withoutMethod.has(endpoint.path));
  const groups = [...Map.groupBy(routes, groupOf)];
  return paragraphs([
    introduction,
    groups.map(([group]) => `[${group}](#${group})`).join(" · "),
    ...groups.flatMap(([group, members]) => [
      `## ${group}`,
      ...members.map((route, index) => entry(route, members.slice(0, index))),
    ]),
  ]);
}

function tools(): string {
  return paragraphs([
    "# The agent's tools",
    notice,
    `Moorline offers a run's agent these tools, in these words. [Wake an agent later](../guides/waking.md) shows them in use,
and the types are those of [the commands](api.md). The tools' JSON Schemas use no \`$ref\`, \`format\` or \`pattern\`. Optional
fields take null and are not listed as \`required\`, so a model provider's strict mode needs its client to add them.`,
    ...toolDefinitions.flatMap(({ name, description }) => [`## \`${name}\``, description, fieldsOf(toolInputs[name])]),
  ]);
}

export const pages: ReadonlyMap<string, string> = new Map([
  ["docs/reference/api.md", `${api()}\n`],
  ["docs/reference/tools.md", `${tools()}\n`],
]);
