import { describe, expect, test } from "vitest";
import { lifecycles } from "../../src/kinds/index.ts";
import type { Kind } from "../../src/machines/core/protocols.ts";
import { sabotaged } from "./sabotage.ts";
import { bounds } from "./world/bounds.ts";
import { Counterexample, Exploration } from "./world/explore.ts";
import { stories } from "./world/stories.ts";

describe.each(Object.keys(stories))("when %s", { timeout: 300_000 }, (story) => {
  test("every execution within the bound keeps the promises and comes to rest", () => {
    expect(new Exploration(story).exhaust(bounds.departures).seen.size).toBeGreaterThan(100);
  });

  test("random walks beyond the bound do too", () => {
    expect(new Exploration(story).walk(bounds.seed, bounds.walks, bounds.walkLength).seen.size).toBeGreaterThan(100);
  });
});

test("a sandbox that cannot be started again for its export is not taken for lost", () => {
  const [ws, lease] = ["workspace/ws_96e34827cf11ba772956", "lease/lease_92a72ae8fe30276e8c52"];
  const transcript = `define; start a; run/a locate succeeds; source/app delivers bind; ${ws} delivers workspace.held
    ${ws} prepare succeeds; ${ws} delivers workspace.ready; ${lease} acquire succeeds; ${lease} delivers lease.ready
    run/a checkOut succeeds; run/a spawn succeeds; run/a watch succeeds; run/a watch succeeds
    run/a save finds its sandbox stopped; ${lease} stop succeeds; ${lease} resume finds its workspace moved`.split(
    /[;\n] */,
  );
  expect(() => new Exploration("two runs of a task work in remote sandboxes").replay(transcript)).not.toThrow();
});

test("a run on hold that is being stopped does not ask to be cancelled again", () => {
  const [ws, lease] = ["workspace/ws_96e34827cf11ba772956", "lease/lease_92a72ae8fe30276e8c52"];
  const transcript = `define; start a; run/a locate succeeds; source/app delivers bind; ${ws} delivers workspace.held
    ${ws} prepare succeeds; ${ws} delivers workspace.ready; ${lease} acquire succeeds; ${lease} delivers lease.ready
    run/a checkOut succeeds; run/a spawn succeeds; hold run/a; run/a watch finds its sandbox stopped
    ${lease} stop is left in flight by a crash; ${lease} stop succeeds; cancel run/a
    run/a terminate finds its sandbox stopped`.split(/[;\n] */);
  expect(() => new Exploration("two runs of a task work in remote sandboxes").replay(transcript)).not.toThrow();
});

const sandbox = "two tasks share a sandbox";
const workspace = "two runs of a task share a workspace and a warm sandbox";

const signals = "signals come before and after a yield";

const sabotages: [string, Kind, object, string, RegExp][] = [
  ["reuses a resource at once", "lease", { guards: { isQuiet: () => true } }, sandbox, /a stop could still arrive/],
  ["forgets unexported work", "lease", { guards: { holdsUnexportedWork: () => false } }, workspace, /the only copy/],
  ["never ends a retention", "lease", { delays: { retention: Infinity } }, workspace, /no way to rest/],
  ["overlooks twins", "sweep", { guards: { hasTwins: () => false } }, sandbox, /leaked/],
  ["ignores its inspection", "workspace", { guards: { mayRemove: () => true } }, workspace, /removed with work in it/],
  ["overlooks a signal", "monitor", { guards: { isSignalled: () => false } }, signals, /sleeps on a signal/],
  ["misses its owner's end", "task", { guards: { isFromOwner: () => false } }, sandbox, /locked by a dead run/],
];

function counterexampleOf(explore: () => unknown): Counterexample {
  try {
    explore();
  } catch (error) {
    if (error instanceof Counterexample) return error;
    throw error;
  }
  throw new Error("no promise was broken");
}

test.each(sabotages)(
  "a machine that %s is caught, with a transcript that replays",
  (_, kind, change, story, problem) => {
    const machines = { ...lifecycles, [kind]: sabotaged(kind, change) };
    const { message, transcript } = counterexampleOf(() => new Exploration(story, machines).exhaust(1));
    expect(message).toMatch(problem);
    expect(() => new Exploration(story, machines).replay(transcript)).toThrow(problem);
  },
);
