import { signal } from "../../process/end.ts";
import { agentPid, reusable, type Scene } from "../scene.ts";
import { agent } from "../stage.ts";

export const agents: Scene = {
  title: "An agent stays warm between runs, and its session survives its runner",
  async play(stage, { say, check }) {
    const ask = (taskId: string, prompt: string) =>
      stage.start({ taskId, command: agent, acp: { prompt }, leases: reusable, disposition: "keep_running" });
    const gate = stage.gate("resumed");
    const [firstId, longId] = await Promise.all([
      ask("review", "pid"),
      ask("refactor", `pid\nwait-for ${gate.path}\nhistory`),
    ]);

    const { run: first } = await stage.settled(firstId);
    const { run: second } = await stage.settled(await ask("review", "pid"));
    const pid = agentPid(await stage.logOf(first.id));
    const handedOver = second.status === "succeeded" && second.handedOverFrom === first.id;
    const same = pid > 0 && agentPid(await stage.logOf(second.id)) === pid && second.session === first.session;
    check(
      `review's second run was answered by the same agent (process ${pid}), in the same session`,
      handedOver && same,
    );

    const doomed = await stage.until("refactor to start", async () => agentPid(await stage.logOf(longId)));
    const before = await stage.when("run", longId, ({ session }) => session !== null);
    say(`kill -9 ${before.runnerPid}, the runner of refactor, in the middle of its turn.`);
    for (const process of stage.processes()) if (process.pid === before.runnerPid) signal(process, "SIGKILL");
    await stage.when("run", longId, ({ recovery }) => recovery !== null);
    gate.open();

    const { run: after } = await stage.settled(longId);
    const log = await stage.logOf(longId);
    const resumed = after.recovery?.kind === "resume_dead_runner" && after.session === before.session;
    const remembers = agentPid(log) !== doomed && /^turn 2:/m.test(log);
    check(
      `a new agent (process ${agentPid(log)}) loaded the session, remembered the lost turn, and finished`,
      after.status === "succeeded" && resumed && remembers,
    );
  },
};
