import { expect, test } from "vitest";
import { kinds } from "../../src/kinds/index.ts";
import { survey } from "../../src/testing/paths/graph.ts";
import { sabotaged } from "./sabotage.ts";

test.each(kinds)("paths take every state and transition of the %s machine, and each state can rest", (kind) => {
  const { uncovered, restless } = survey(kind);
  expect({ uncovered, restless }).toEqual({ uncovered: [], restless: [] });
});

test("a guard that never holds leaves its transition uncovered", () => {
  const { uncovered } = survey("sweep", false, sabotaged("sweep", { guards: { hasTwins: () => false } }));
  expect(uncovered).toContain("listed: always #1");
  expect(uncovered).not.toContain("listed: always #2");
});

test("a state whose only timer is never set has no way to rest, and what follows it is unreachable", () => {
  const { restless, uncovered } = survey("sweep", false, sabotaged("sweep", { delays: { listLag: Infinity } }));
  expect(restless).toEqual(["lagging"]);
  expect(uncovered).toContain("listing");
});
