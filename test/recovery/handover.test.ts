import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { describe, expect } from "vitest";
import { limits } from "../../src/limits.ts";
import { type Agreement, handoverId } from "../../src/machines/handover/agreement.ts";
import { findProcesses } from "../../src/process/end.ts";
import { paths } from "../../src/runner/state/layout.ts";
import { encodeRecord, readRecord } from "../../src/runner/state/record.ts";
import { sh } from "../support/git.ts";
import { inLockstep } from "./lockstep.ts";
import { eventually, type Scene, type Start } from "./scene.ts";

async function warmUp(scene: Scene) {
  const run = await scene.ended(await scene.promptWarm("say A"));
  expect(run.status).toBe("succeeded");
  return run;
}

async function killAgent(scene: Scene, runId: string): Promise<void> {
  await scene.killRunner(runId);
  await eventually(() => scene.processes().length === 0);
}

const promptsOf = (scene: Scene, session: string | null) => scene.turns(session).map(({ prompt }) => prompt);

describe("a handover whose node is killed", () => {
  const story = inLockstep();

  for (const [window, point] of [
    ["before it stores the attach result", "after attach"],
    ["after it stores the attach result", "before activate"],
    ["after activation", "after activate"],
    ["before it stores the confirmation", "after confirm"],
    ["after it stores the confirmation", "before begin"],
  ] as const) {
    for (const fate of ["alive", "dead"]) {
      story(`${window}, with its runner ${fate}, starts the turn once`, async (scene, node) => {
        const a = await warmUp(scene);
        const id = await scene.holdAt(point, () => scene.promptWarm("say B"));
        await node.stop();
        if (fate === "dead") await killAgent(scene, a.id);
        const { directory } = await scene.runner(a.id);
        const agreement = readRecord(directory)!.record.handover!.receipt;
        await node.start();

        const b = await scene.ended(id);
        expect(b).toMatchObject({ status: "succeeded", handedOverFrom: a.id, session: a.session });
        expect(promptsOf(scene, a.session)).toEqual(["say A", "say B"]);
        expect(new Set(scene.turns(a.session).map(({ pid }) => pid)).size).toBe(fate === "alive" ? 1 : 2);
        const note = "[moorline] The run was interrupted, and its agent has taken the session up again.\n";
        expect([await scene.log(a.id), await scene.log(id)]).toEqual(["A\n", `${fate === "dead" ? note : ""}B\n`]);
        expect(await scene.moorline.explain({ kind: "handover", id })).toMatchObject({
          status: "confirmed",
          handoverId: handoverId(agreement),
        });
        expect(readRecord(directory)?.record.identity).toEqual({ ...agreement.from, run: id, turn: 2 });

        await scene.moorline.discard({ kind: "lease", id: b.leases[0]!.id });
        await scene.leavesNothing(id);
      });
    }
  }

  story("before the runner agreed, with the runner dead, gives way to a fresh session", async (scene, node) => {
    const a = await warmUp(scene);
    const id = await scene.holdAt("before attach", () => scene.promptWarm("say B"));
    await node.stop();
    await killAgent(scene, a.id);
    await node.start();
    const b = await scene.ended(id);
    expect(b).toMatchObject({ status: "succeeded", handedOverFrom: null });
    expect([promptsOf(scene, a.session), promptsOf(scene, b.session)]).toEqual([["say A"], ["say B"]]);
  });

  const rewrite = (change: (agreement: Agreement) => Partial<Agreement>) => (directory: string) => {
    const { record } = readRecord(directory)!;
    const held = record.handover!;
    const agreement = { ...held.receipt, ...change(held.receipt) };
    writeFileSync(paths.record(directory), encodeRecord({ ...record, handover: { ...held, receipt: agreement } }));
  };
  for (const [what, check, damage] of [
    ["a damaged record", "journal_unreadable", (directory: string) => appendFileSync(paths.record(directory), "x")],
    ["another session in its agreement", "receipt_differs", rewrite(() => ({ session: "another" }))],
    ["another digest in its agreement", "receipt_differs", rewrite(() => ({ attachDigest: "another" }))],
    ["another run in its agreement", "receipt_differs", rewrite(({ to }) => ({ to: { ...to, run: "another" } }))],
  ] as const) {
    story(`before it stores the attach result is refused for ${what}, with every byte kept`, async (scene, node) => {
      const a = await warmUp(scene);
      const id = await scene.holdAt("after attach", () => scene.promptWarm("say B"));
      await node.stop();
      await killAgent(scene, a.id);
      const { directory } = await scene.runner(a.id);
      damage(directory);
      const bytes = () => sh(directory, "find . -type f | sort | xargs cksum");
      const before = bytes();
      await node.start();

      expect(await scene.ended(id)).toMatchObject({ status: "failed", reason: "warm_transition_recovery_unproven" });
      expect(await scene.moorline.explain({ kind: "handover", id })).toMatchObject({ refusedBy: check });
      await scene.moorline.waitFor({ kind: "lease", id: a.leases[0]!.id, status: "released" });
      expect(bytes()).toEqual(before);
      expect(promptsOf(scene, a.session)).toEqual(["say A"]);
    });
  }

  for (const point of ["after bootstrap", "after spawn", "after authenticate"]) {
    story(`and killed again ${point} in its recovery, still starts the turn once`, async (scene, node) => {
      const a = await warmUp(scene);
      const id = await scene.holdAt("after activate", () => scene.promptWarm("say B"));
      await node.stop();
      await killAgent(scene, a.id);
      await scene.holdAt(point, node.start);
      await node.stop();
      await node.start();
      expect(await scene.ended(id)).toMatchObject({ status: "succeeded", recovery: { generation: 2 } });
      expect(promptsOf(scene, a.session)).toEqual(["say A", "say B"]);
    });
  }

  story("and is cancelled in its recovery, leaves no successor behind", async (scene, node) => {
    const a = await warmUp(scene);
    const id = await scene.holdAt("after activate", () => scene.promptWarm("say B"));
    await node.stop();
    await killAgent(scene, a.id);
    await scene.holdAt("after spawn", node.start);
    await scene.moorline.runs.cancel(id);
    expect(await scene.ended(id)).toMatchObject({ status: "cancelled" });
    await scene.leavesNothing(id);
    expect(findProcesses({ directory: (await scene.runner(id)).directory })).toEqual([]);
    expect(promptsOf(scene, a.session)).toEqual(["say A"]);
  });
});

describe("a warm agent", () => {
  const story = inLockstep();

  story("that is kept for ever outwaits any absence of nodes", async (scene) => {
    const leases = [
      { driver: "local", policy: "reuse_by_environment", environment: scene.name, keepWarm: "forever" },
    ] as const;
    const run = await scene.ended(await scene.promptWarm("say A", { leases }));
    expect(readRecord((await scene.runner(run.id)).directory)?.record.waits?.lingerMs).toBe(limits.durationMsMax);
  });

  const differences: Record<string, (scene: Scene) => Promise<Start>> = {
    task: async ({ name }) => ({ taskId: `${name}-other` }),
    async agent({ moorline, name }) {
      await moorline.tasks.update({ taskId: name, assignee: "another" });
      return { agent: "another" };
    },
    "tool contract": async () => ({ acp: { prompt: "say B", permissions: "allow" } }),
    async "workspace scope"({ moorline, name, directory }) {
      sh(directory, "git init -q repository; git -C repository commit -q --allow-empty -m First");
      await moorline.sources.define({ sourceId: name, repository: `${directory}/repository` });
      return { sourceId: name };
    },
  };
  for (const [what, differ] of Object.entries(differences)) {
    story(`is not given to a run with another ${what}`, async (scene) => {
      const a = await warmUp(scene);
      const b = await scene.ended(await scene.promptWarm("say B", await differ(scene)));
      expect(b).toMatchObject({ status: "succeeded", handedOverFrom: null });
      expect([promptsOf(scene, a.session), promptsOf(scene, b.session)]).toEqual([["say A"], ["say B"]]);
      if (b.leases[0]?.id !== a.leases[0]?.id) return expect(what).toBe("workspace scope");
      const { directory } = await scene.runner(a.id);
      await eventually(() => !existsSync(directory));
      expect(scene.processes()).toHaveLength(1);
    });
  }

  story("is not given to another tenant", async (scene) => {
    const a = await warmUp(scene);
    const input = { taskId: scene.name, agent: scene.name, command: ["true"] };
    const leases = [{ driver: "local", policy: "reuse_by_environment", environment: scene.name }] as const;
    const { runId } = await scene.moorline.runs.start({ ...input, leases }, { tenant: "another" });
    const other = await scene.moorline.waitFor({ kind: "run", id: runId }, { tenant: "another" });
    expect(other.leases[0]?.ref).not.toBe(a.leases[0]?.ref);
    expect(await scene.ended(await scene.promptWarm("say B"))).toMatchObject({ handedOverFrom: a.id });
  });

  story("is ended when a hosted run inherits its lease, and leaves nothing", async (scene) => {
    const a = await warmUp(scene);
    const leases = [{ driver: "local", policy: "reuse_by_environment", environment: scene.name }] as const;
    const runId = await scene.start({ leases, disposition: "keep_running" });
    await scene.moorline.waitFor({ kind: "run", id: runId, status: "running" });
    await scene.moorline.runs.complete({ runId, verdict: "done" });
    await scene.leavesNothing(a.id);
  });
});
