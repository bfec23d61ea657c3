// Prints how much the model-based tests cover, exploring the world as it goes. Exits with 1 if anything is amiss.
import { parseArgs } from "node:util";
import { kinds } from "../../src/kinds/index.ts";
import { pathsOf } from "../../src/testing/path-conformance.ts";
import { type Path, survey } from "../../src/testing/paths/graph.ts";
import { crashes } from "../../src/testing/paths/replay.ts";
import { bounds } from "./world/bounds.ts";
import { Exploration } from "./world/explore.ts";
import { stories } from "./world/stories.ts";

const text = { type: "string" } as const;
const { values } = parseArgs({ options: { departures: text, walks: text, seed: text, json: { type: "boolean" } } });

function whole(name: "departures" | "walks" | "seed"): number {
  const value = Number(values[name] ?? bounds[name]);
  if (Number.isSafeInteger(value) && value >= 0) return value;
  console.error(`--${name} must be a whole number`);
  return process.exit(2);
}

const [departures, walks, seed] = [whole("departures"), whole("walks"), whole("seed")];
const stepsOf = (paths: readonly Path[]) => paths.flatMap(({ steps }) => steps);

function withTotal(rows: Record<string, Record<string, number>>): typeof rows {
  const total: Record<string, number> = {};
  for (const [name, count] of Object.values(rows).flatMap(Object.entries)) total[name] = (total[name] ?? 0) + count;
  return { ...rows, total };
}

const machines = kinds.map((kind) => {
  const { states, transitions, paths, uncovered, restless } = survey(kind);
  for (const part of uncovered) console.error(`${kind}: no path takes ${part}`);
  for (const state of restless) console.error(`${kind}: ${state} has no way to rest`);
  if (uncovered.length + restless.length > 0) process.exitCode = 1;
  const crashCases = crashes.length * stepsOf(pathsOf(kind, true)).filter(({ type }) => type === "answer").length;
  return [kind, { states, transitions, paths: paths.length, steps: stepsOf(paths).length, crashCases }] as const;
});

const worlds = Object.keys(stories).map((story) => {
  const exhausted = new Exploration(story).exhaust(departures).seen.size;
  const walked = walks === 0 ? 0 : new Exploration(story).walk(seed, walks, bounds.walkLength).seen.size;
  return [story, { exhausted, walked }] as const;
});

const counts = { machines: withTotal(Object.fromEntries(machines)), worlds: withTotal(Object.fromEntries(worlds)) };
if (values.json) console.log(JSON.stringify({ departures, walks, seed, ...counts }));
else {
  console.table(counts.machines);
  console.log(`Worlds explored, with departures: ${departures}, walks per story: ${walks}, seed: ${seed}`);
  console.table(counts.worlds);
}
