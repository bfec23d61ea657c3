import { existsSync } from "node:fs";
import { join } from "node:path";
import { agent } from "../installation.ts";
import { reusable, type Scene, tool } from "../scene.ts";

const taskId = "changelog";
const news = "CI passed on build 41";

export const people: Scene = {
  title: "An agent waits for a person's approval, and a signal wakes it",
  async play(installation, { say, check }) {
    const { client } = installation;
    const file = join(installation.root, "CHANGELOG.md");
    const prompt = [
      `edit ${file} Fixed the login`,
      tool("set_task_monitor", {
        idempotencyKey: "ci",
        monitor: { nextCheckAt: "{{now+3600000}}", notes: "Wait for CI" },
      }),
      tool("complete_run", { verdict: "yielded" }),
      "on-wake history",
      `on-wake ${tool("complete_run", { verdict: "done" })}`,
    ].join("\n");
    const runId = await installation.start({
      taskId,
      command: agent,
      acp: { prompt, permissions: "ask" },
      leases: reusable,
    });
    const { approval } = await installation.when("run", runId, (run) => run.approval !== null);
    check("it asks before it edits, and shows its diff", approval?.diff.length === 1 && !existsSync(file));

    say(
      `kill -9 ${await installation.kill()}, the supervisor. A new one starts, as process ${await installation.serve()}.`,
    );
    say(`The signal "${news}" comes early, before the agent has set its monitor.`);
    await client.post("signals/send", { taskId, key: "build-41", text: news });
    await client.post("runs/approve", { runId, approvalId: approval?.id });
    const first = await installation.ended(runId);
    check("once approved, it made the edit, and yielded for an hour", existsSync(file) && first.verdict === "yielded");

    const { runs } = await installation.when("task", taskId, (task) => task.runs.length > 1);
    const { run } = await installation.settled(String(runs.at(-1)?.id));
    const log = await installation.logOf(run.id);
    check(
      "the signal woke it at once, and it was told the news",
      run.wake?.reason === "signalled" && log.includes(news),
    );
    const remembers = run.sessionContinued && /^turn 2:/m.test(log);
    check(
      `it remembered its first turn, and finished, having used ${run.usage?.totalTokens} tokens`,
      remembers && run.verdict === "done",
    );
  },
};
