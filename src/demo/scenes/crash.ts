import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { agent } from "../installation.ts";
import { agentPid, reusable, type Scene } from "../scene.ts";

const work = 'echo started; echo work >> notes.txt; until [ -e "$0" ]; do sleep 0.05; done; echo finished; exit "$1"';

export const crash: Scene = {
  title: "Runs outlive their supervisor",
  async play(installation, { say, check }) {
    const [early, late] = [installation.gate("early"), installation.gate("late")];
    const ids = await Promise.all([
      installation.start({ taskId: "build", command: ["sh", "-c", work, late.path, "0"], disposition: "destroy" }),
      installation.start({ taskId: "tests", command: ["sh", "-c", work, early.path, "3"], leases: reusable }),
      installation.start({
        taskId: "chat",
        command: agent,
        acp: { prompt: `pid\nwait-for ${late.path}` },
        leases: reusable,
        disposition: "keep_running",
      }),
    ]);
    const underWay = async (id: string) => {
      await installation.until(`run ${id} to start`, async () => /^(started|pid)/m.test(await installation.logOf(id)));
      return installation.when("run", id, ({ runnerPid }) => runnerPid !== null);
    };
    const [build, tests, chat] = await Promise.all([underWay(ids[0]), underWay(ids[1]), underWay(ids[2])]);
    const isAlive = (pid: number | null) => installation.processes().some((process) => process.pid === pid);
    say("Three runs are at work: build, tests and chat.");

    say(`kill -9 ${await installation.kill()}, the supervisor. While it is down, tests exits with 3.`);
    early.open();
    await installation.until("tests to end", () => !isAlive(tests.runnerPid));
    say(`A new supervisor starts, as process ${await installation.serve()}.`);

    for (const { id, taskId, runnerPid } of [build, chat]) {
      const now = await installation.when("run", id, ({ recovery }) => recovery !== null);
      const same =
        now.recovery?.kind === "reattach_existing_runner" && now.runnerPid === runnerPid && isAlive(runnerPid);
      check(`adopted    ${taskId} is still running, under the same runner (process ${runnerPid})`, same);
    }
    late.open();

    const built = await installation.settled(build.id);
    const ranOnce = built.run.status === "succeeded" && (await installation.logOf(build.id)) === "started\nfinished\n";
    const gone = built.lease.resource === "destroyed" && !existsSync(String(build.leases[0]?.ref));
    check("destroyed  build succeeded, ran once with no gap in its log, and its sandbox is gone", ranOnce && gone);

    const tested = await installation.settled(tests.id);
    const kept = readFileSync(join(String(tested.lease.ref), "notes.txt"), "utf8") === "work\n";
    const stopped = tested.run.exitCode === 3 && tested.lease.resource === "stopped";
    check("stopped    tests failed with the exit code that nobody saw, and its files are kept", stopped && kept);

    const chatted = await installation.settled(chat.id);
    const pid = agentPid(await installation.logOf(chat.id));
    const warm = chatted.run.status === "succeeded" && chatted.lease.resource === "running" && isAlive(pid);
    check(`kept warm  chat succeeded, and its agent (process ${pid}) waits for the next run`, warm);
  },
};
