import { expect, test } from "vitest";
import { makeFarSide } from "../../chaos/far-side.ts";
import { Host } from "../../chaos/host.ts";
import { crewTenant } from "../../chaos/jobs.ts";
import { Ledger, type Violation } from "../../chaos/ledger.ts";
import { Operator } from "../../chaos/operator.ts";
import { planTask, type TaskPlan } from "../../chaos/plans.ts";
import { seeded } from "../../chaos/random.ts";
import type { Driver } from "../../src/index.ts";
import { startKit } from "../support/kit.ts";
import { sql } from "./support.ts";

const place = { run: "r1", task: "t", refs: ["s"], workspace: "w" };
const rival = { run: "r2", task: "t2", refs: [], workspace: null };

/** A faultless history, step by step. */
const history = {
  start: (ledger: Ledger) => ledger.accepted("r1"),
  prepare: (ledger: Ledger) => ledger.prepare("w"),
  create: (ledger: Ledger) => ledger.create("s", {}),
  enter: (ledger: Ledger) => ledger.enter(place),
  leave: (ledger: Ledger) => ledger.leave(place, [60_000], true),
  sleep: (ledger: Ledger) => ledger.expectWake("t", 60_000),
  export: (ledger: Ledger) => ledger.exported("r1"),
  end: (ledger: Ledger) => ledger.ended("r1"),
  stop: (ledger: Ledger) => ledger.stop("s"),
  wait: (ledger: Ledger) => void Object.assign(ledger.offsetMs, { least: 60_000, most: 60_000 }),
  wake: (ledger: Ledger) => ledger.woke("t"),
  push: (ledger: Ledger) => ledger.checkouts.forEach((checkout) => (checkout.unpushed = false)),
  destroy: (ledger: Ledger) => ledger.destroy("s"),
  remove: (ledger: Ledger) => ledger.remove("w"),
};
type Step = keyof typeof history;

function judge(change: (name: Step, step: (ledger: Ledger) => void, ledger: Ledger) => void): string[] {
  const ledger = new Ledger();
  for (const [name, step] of Object.entries(history)) change(name as Step, step, ledger);
  ledger.close();
  return [...new Set(ledger.violations.map(({ kind }) => kind))];
}

test("the judge of chaos passes a faultless history", () => {
  expect(judge((_, step, ledger) => step(ledger))).toEqual([]);
});

test.each<[Step, Violation["kind"][]]>([
  ["start", ["phantom"]],
  ["prepare", ["lost"]],
  ["create", ["lost"]],
  ["leave", ["lost"]],
  ["sleep", ["phantom"]],
  ["export", ["lost"]],
  ["end", ["stuck"]],
  ["wait", ["early", "lost"]],
  ["wake", ["never woken"]],
  ["push", ["lost"]],
  ["destroy", ["leaked"]],
  ["remove", ["leaked"]],
])("without the step %s, the judge finds %j", (omitted, kinds) => {
  expect(judge((name, step, ledger) => name === omitted || step(ledger))).toEqual(kinds);
});

test.each([{ task: "t" }, { refs: ["s"] }])("the judge finds a second run that is given %j", (shared) => {
  const found = judge((name, step, ledger) => {
    step(ledger);
    if (name === "enter") ledger.enter({ ...rival, ...shared });
  });
  expect(found).toContain("doubly owned");
});

test.each<[string, (honest: Driver) => Partial<Driver>, Violation["kind"][]]>([
  ["does as it is told", () => ({}), []],
  ["destroys what it should stop", (honest) => ({ stop: (call) => honest.destroy(call).then(() => "gone") }), ["lost"]],
  ["only says that it has destroyed", () => ({ destroy: async () => "destroyed" }), ["leaked"]],
])("a real run is judged by what happened, with a driver that %s", async (_, misbehave, kinds) => {
  const ledger = new Ledger();
  const { driver } = makeFarSide(ledger, seeded(1, "far side"));
  const kit = await startKit({ supervise: false, drivers: [{ ...driver, ...misbehave(driver) }] });
  const host = new Host(kit.moorline, ledger, kit.options.databaseUrl);
  await kit.startNode({ supervise: true, hooks: host.hooks });
  const lease = { driver: "fake", policy: "ephemeral", environment: "e", keepWarm: 0, keepStopped: 3_600_000 } as const;
  const run = {
    leases: [lease],
    disposition: "stop_and_retain",
    ending: "succeed",
    workMs: 0,
    unpushed: false,
  } as const;
  const task: TaskPlan = { id: "t", shape: "sequence", sourceId: undefined, runs: [run], wakeInMs: 0 };
  await host.perform(task);
  await kit.quiet();
  ledger.offsetMs.most = 2 * lease.keepStopped;
  await kit.advance(ledger.offsetMs.most);
  ledger.close();
  expect(ledger.violations.map(({ kind }) => kind)).toEqual(kinds);
});

test("the operator retries only what deaths have parked, and too much of that is a violation", async () => {
  const kit = await startKit({ supervise: false });
  const deaths = "6 nodes in a row died or stalled while working on it";
  for (const [whose, cause] of [
    [{}, deaths],
    [crewTenant, deaths],
    [{}, "a defect"],
  ] as const) {
    await kit.moorline.runs.start({ leases: [{ driver: "fake" }], taskId: cause.slice(0, 1) }, whose);
    await sql(
      kit,
      `update @schedule set due_ms = null, lane = null, strikes = 6, cause = '${cause}'
      where kind = 'lease' and cause is null`,
    );
  }
  const operator = new Operator();
  await operator.visit(kit.moorline);
  expect(await sql(kit, "select cause from @schedule where cause is not null")).toEqual([{ cause: "a defect" }]);
  const ledger = new Ledger();
  for (const entities of [2000, 1000]) operator.judge(ledger, entities);
  expect(ledger.violations).toEqual([{ kind: "stuck", detail: expect.stringContaining("2 of 1000") }]);
});

test("a seed fixes what each task does", () => {
  const plans = (seed: number) => ["a", "b", "c"].map((id) => planTask(id, seeded(seed, id)));
  expect(plans(1)).toEqual(plans(1));
  expect(plans(1)).not.toEqual(plans(2));
});
