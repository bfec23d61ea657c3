import { expect, test } from "vitest";
import { kinds } from "../../src/machines/core/entity.ts";
import { lifecycles } from "../../src/machines/lifecycles.ts";
import { survey } from "../../src/testing/paths/graph.ts";

test.each(kinds)("paths take every state and transition of the %s machine, and each state can rest", (kind) => {
  const { uncovered, restless } = survey(kind);
  expect({ uncovered, restless }).toEqual({ uncovered: [], restless: [] });
});

const { sweep } = lifecycles;

test("a guard that never holds leaves a state unreachable and a transition uncovered", () => {
  const machine = sweep.machine.provide({ guards: { hasTwins: () => false } });
  expect(survey("sweep", false, { ...sweep, machine }).uncovered).toContain("listed: always #1");
});

test("a state whose only timer is never set has no way to rest", () => {
  const machine = sweep.machine.provide({ delays: { listLag: Infinity } });
  expect(survey("sweep", false, { ...sweep, machine })).toMatchObject({
    restless: ["lagging"],
    uncovered: expect.arrayContaining(["listing"]),
  });
});
