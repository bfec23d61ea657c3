import * as Effect from "effect/Effect";
import * as Logger from "effect/Logger";
import * as References from "effect/References";
import { expect, onTestFinished, test, vi } from "vitest";
import { Lanes } from "../../src/actors/lanes.ts";
import { Moorline } from "../../src/effect.ts";
import { commit } from "../../src/sql/routines/commit.ts";
import { scenario } from "../runs/scenario.ts";
import { startKit } from "../support/kit.ts";
import { eventually, finish, startRunning, untilReleased } from "./support.ts";

const defect = new Error("a bug of ours");
const crash = () => {
  throw defect;
};

test.for([
  ["the scan", () => vi.spyOn(Lanes.prototype, "offer").mockImplementationOnce(crash)],
  ["the committer", () => vi.spyOn(commit, "sql").mockImplementationOnce(crash)],
] as const)("a defect in %s is reported, degrades health, and stops no work", async ([loop, sabotage]) => {
  const onError = vi.fn();
  const kit = await startKit({ hooks: { onError } });
  const run = await startRunning(kit.moorline, "t");
  const destroying = kit.driver.faults.pause("destroy");
  await finish(kit.moorline, run);
  await destroying.reached;
  const spy = sabotage();
  onTestFinished(() => spy.mockRestore());
  destroying.resume();
  await untilReleased(kit.moorline, run.leaseId);

  await startRunning(kit.moorline, "next");
  await eventually(() => expect(onError).toHaveBeenCalledWith(defect, { during: loop }));
  expect(await kit.moorline.node.health()).toMatchObject({
    status: "degraded",
    problems: [`${loop} crashed, and was restarted; see the log`],
  });
});

test("a driver's error whose every getter throws is an unknown outcome like any other", async () => {
  const s = await scenario();
  const hostile = new Proxy(new Error(), { get: (_, name) => (name === "then" ? undefined : crash()) });
  s.driver.faults.fail("stop", hostile);
  const run = await s.finish({ leases: [{ driver: "fake" }] });
  expect(await s.leaseOf(run)).toMatchObject({ failure: "outcome_unknown" });
  await s.advance("30s");
  expect(await s.leaseOf(run)).toMatchObject({ resource: "stopped" });
});

test("a driver's exception is logged by class and code, without its text, and a full disk is named", async () => {
  class EngineError extends Error {
    code = "ENOSPC";
  }
  const s = await scenario({ supervise: false });
  s.driver.faults.fail("acquire", new EngineError("token sk-secret"));
  const { runId } = await s.api.runs.start({ taskId: "t", leases: [{ driver: "fake" }] });
  const lines: unknown[] = [];
  const logger = Logger.make(({ message, fiber }) =>
    lines.push([message, fiber.getRef(References.CurrentLogAnnotations)]),
  );
  await Effect.flatMap(Effect.service(Moorline), ({ node }) => node.reconcile()).pipe(
    Effect.provide(Moorline.layer(s.kit.options)),
    Effect.provide(Logger.layer([logger])),
    Effect.runPromise,
  );
  expect(lines).toMatchObject([
    [[expect.stringContaining("disk is full")], { errorClass: "EngineError", errorCode: "ENOSPC" }],
  ]);
  expect(JSON.stringify(lines)).not.toContain("sk-secret");
  expect((await s.leaseOf(runId)).wait).toMatchObject({ stuck: true, reason: expect.stringContaining("disk is full") });
});
