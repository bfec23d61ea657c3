import { expect, onTestFinished, test, vi } from "vitest";
import { Scene } from "./scene.ts";
import { Site } from "./site.ts";

test("a run is held, and starts no agent, when the warm one that it must evict outlives KILL", async () => {
  const site = await Site.open();
  onTestFinished(() => site.close());
  await site.kit.startNode({ supervise: true });
  const scene = new Scene(site, "evicting");
  const a = await scene.ended(await scene.promptWarm("say A"));
  const [warm] = scene.turns(a.session);

  // As for processes in uninterruptible sleep: they answer nothing, and no signal reaches them.
  for (const pid of [a.runnerPid!, warm!.pid]) process.kill(pid, "SIGSTOP");
  const kill = process.kill.bind(process);
  const deaf = vi.spyOn(process, "kill").mockImplementation((pid, signal) => signal !== 0 || kill(pid, 0));
  onTestFinished(() => deaf.mockRestore());

  const b = await scene.ended(
    await scene.prompt("say B", {
      leases: [{ driver: "local", policy: "reuse_by_environment", environment: scene.name }],
      acp: { prompt: "say B", permissions: "allow" },
      disposition: "destroy",
    }),
  );
  expect(b).toMatchObject({
    status: "failed",
    reason: "processes_alive",
    hold: expect.stringContaining(String(warm!.pid)),
    runnerPid: null,
    leases: [{ id: a.leases[0]!.id, status: "active" }],
  });
  expect(await scene.task()).toMatchObject({ status: "blocked", ownerRunId: b.id });

  deaf.mockRestore();
  await scene.killRunner(a.id);
  await scene.killProcesses();
  await scene.moorline.runs.resolve(b.id);
  expect(await scene.task()).toMatchObject({ ownerRunId: null });
});
