import { lagMinutes } from "../clock.ts";
import { agent } from "../installation.ts";
import { reusable, type Scene, tool } from "../scene.ts";

const taskId = "release";
const notes = "Has CI passed on the release branch?";
const prompt = [
  // The agent's own time, which is ahead of the database's until that catches up.
  tool("set_task_monitor", { idempotencyKey: "ci", monitor: { nextCheckAt: "{{now+0}}", notes } }),
  tool("complete_run", { verdict: "yielded" }),
  `on-wake ${tool("complete_run", { verdict: "done" })}`,
].join("\n");

export const wake: Scene = {
  title: "An agent asks to be woken, and the wake survives a crash",
  async play(installation, { say, check }) {
    const { client } = installation;
    const first = await installation.ended(
      await installation.start({ taskId, command: agent, acp: { prompt }, leases: reusable }),
    );
    const { monitor } = await client.explain("task", taskId);
    const yielded = first.decision === "scheduled_monitor_waiting";
    check(`the agent scheduled a check ${lagMinutes} minutes ahead, and yielded`, yielded);

    say(`kill -9 ${await installation.kill()}, the supervisor.`);
    await installation.catchUp();
    say(`The database's clock is moved on by ${lagMinutes} minutes, so the check falls due while it is down.`);
    say(`A new supervisor starts, as process ${await installation.serve()}.`);

    const { runs } = await installation.when("task", taskId, (found) => found.runs.length > 1);
    const { run } = await installation.settled(String(runs.at(-1)?.id));
    const task = await client.explain("task", taskId);
    const told = run.wake?.notes === notes && (await installation.logOf(run.id)).includes(notes);
    const notEarly = Date.parse(run.createdAt) >= Date.parse(monitor?.nextCheckAt ?? "");
    check(`it was woken once, with its notes: "${run.wake?.notes}"`, task.runs.length === 2 && told && notEarly);
    check(`it finished the task, which is now ${task.status}`, task.status === "done");
  },
};
