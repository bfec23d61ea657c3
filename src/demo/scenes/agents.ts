import { signal } from "../../process/end.ts";
import { agent } from "../installation.ts";
import { agentPid, reusable, type Scene } from "../scene.ts";

export const agents: Scene = {
  title: "An agent stays warm between runs, and its session survives its runner",
  async play(installation, { say, check }) {
    const ask = (taskId: string, prompt: string) =>
      installation.start({ taskId, command: agent, acp: { prompt }, leases: reusable, disposition: "keep_running" });
    const gate = installation.gate("resumed");
    const [firstId, longId] = await Promise.all([
      ask("review", "pid"),
      ask("refactor", `pid\nwait-for ${gate.path}\nhistory`),
    ]);

    const { run: first } = await installation.settled(firstId);
    const { run: second } = await installation.settled(await ask("review", "pid"));
    const pid = agentPid(await installation.logOf(first.id));
    const handedOver = second.status === "succeeded" && second.handedOverFrom === first.id;
    const same = pid > 0 && agentPid(await installation.logOf(second.id)) === pid && second.session === first.session;
    check(
      `review's second run was answered by the same agent (process ${pid}), in the same session`,
      handedOver && same,
    );

    const doomed = await installation.until("refactor to start", async () =>
      agentPid(await installation.logOf(longId)),
    );
    const before = await installation.when("run", longId, (run) => run.session !== null && run.runnerPid !== null);
    say(`kill -9 ${before.runnerPid}, the runner of refactor, in the middle of its turn.`);
    for (const process of installation.processes()) if (process.pid === before.runnerPid) signal(process, "SIGKILL");
    await installation.when("run", longId, ({ recovery }) => recovery?.kind === "resume_dead_runner");
    gate.open();

    const { run: after } = await installation.settled(longId);
    const log = await installation.logOf(longId);
    const resumed = after.recovery?.kind === "resume_dead_runner" && after.session === before.session;
    const remembers = agentPid(log) !== doomed && /^turn 2:/m.test(log);
    check(
      `a new agent (process ${agentPid(log)}) loaded the session, remembered the lost turn, and finished`,
      after.status === "succeeded" && resumed && remembers,
    );
  },
};
