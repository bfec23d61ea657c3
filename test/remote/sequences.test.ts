// Sequences that a real sandbox would take minutes to go through, given to the run's machine alone.
import { expect, test } from "vitest";
import { initialTransition, transition } from "xstate";
import { limits } from "../../src/limits.ts";
import { sandboxOf } from "../../src/machines/run/at-runner.ts";
import { runMachine } from "../../src/machines/run/machine.ts";
import { newRun, type RunContext } from "../../src/machines/run/protocol.ts";
import { agent, dawn, runner, runSpec, setup, terms, warmAgent } from "../../src/testing/paths/samples.ts";

/** A run that has its remote lease, and is about to check its workspace out there. */
function checkingOut(workspace: object = {}, lease: object = {}) {
  const source = { id: "app", branch: null, checkout: "sandbox" } as const;
  const spec = runSpec({ execution: "acp", leases: [terms("ephemeral")], source });
  let [snapshot] = initialTransition(runMachine, newRun({ id: "r", task: "t", agent, key: null, spec }));
  const context = (): RunContext => snapshot.context;
  const tell = (type: string, more: object = {}) => {
    [snapshot] = transition(runMachine, snapshot, { type, now: dawn, hooks: [], ...more });
  };
  const leaseIsReady = (more: object = {}) => {
    const { lease, generation } = sandboxOf(context());
    tell("lease.ready", {
      lease,
      ref: "box",
      host: null,
      generation: generation + 1,
      warm: null,
      remote: true,
      ...more,
    });
  };
  tell("open");
  tell("admit", { mode: "standard", spent: 0, binding: null });
  tell("workspace.bound", { workspace: "w" });
  tell("workspace.ready", { path: null, host: null, inSandbox: { home: null, isSetUp: false }, ...workspace });
  leaseIsReady(lease);
  return {
    context,
    tell,
    leaseIsReady,
    work: () => JSON.stringify(snapshot.value.work),
    checkOut: () => tell("checkOut.done", { path: "/w", branch: null, baseCommit: "base", isNew: false, notes: [] }),
    spawn: () => tell("spawn.done", { runner: runner("a"), host: null }),
  };
}

test("a runner that a handover makes after a restart is not taken to have died with that restart", () => {
  const identity = { ...warmAgent.identity, agent, task: "t" };
  const run = checkingOut({}, { warm: { ...warmAgent, identity, scope: "managed:w", host: null } });
  run.tell("checkOut.adrift", { reason: "stopped" });
  run.leaseIsReady();
  run.tell("reach.done");
  run.checkOut();
  expect([run.work(), sandboxOf(run.context()).wasStopped]).toEqual([expect.stringContaining("handing_over"), true]);
  run.tell("handover.done", { runner: runner("b") });
  expect(sandboxOf(run.context()).wasStopped).toBe(false);
});

test("the garbage that ended a run does not count against an export that only has to wait", () => {
  const run = checkingOut();
  run.checkOut();
  run.spawn();
  for (let count = 0; count < limits.garbageMax; count++) {
    run.tell("retry");
    run.tell("reach.done");
    run.tell("watch.adrift", { reason: "garbage" });
  }
  run.tell("terminate.done", { survivors: [] });
  run.tell("save.adrift", { reason: "unreachable" });
  expect(run.context().outcome?.reason).toBe("sandbox_misbehaved");
  expect(run.work()).toBe('{"finalizing":{"saving":{"adrift":"waiting"}}}');
});

test("a runner that says for ever that it is lost, and then alive, is given up", () => {
  const run = checkingOut();
  run.checkOut();
  run.spawn();
  const evidence = { runner: "alive", processes: "alive", started: true, checkpoint: null, exit: null };
  for (let count = 0; count <= limits.chatterMax; count++) {
    expect(run.context().outcome).toBeNull();
    run.tell("watch.lost");
    run.tell("examine.done", { evidence, standing: "current", restart: "runner_lost", tenant: "t", owner: "node" });
  }
  expect(run.context().outcome?.reason).toBe("sandbox_misbehaved");
});

test("so is a set-up whose runner never begins it", () => {
  const run = checkingOut({ setup });
  run.checkOut();
  for (let count = 0; count < limits.chatterMax; count++) {
    expect(run.context().outcome).toBeNull();
    run.spawn();
    run.tell("setUp.lost", { started: false });
    run.tell("terminate.done", { survivors: [] });
  }
  expect([run.work(), run.context().outcome?.reason]).toEqual(['{"ended":"unreported"}', "setup_failed"]);
});
