import { reusable, type Scene } from "../scene.ts";
import { agent } from "../stage.ts";

const notes = "Has CI passed on the release branch?";
const aheadMs = 3000;

const tool = (name: string, input: object) => `tool ${name} ${JSON.stringify(input)}`;
const prompt = [
  tool("set_task_monitor", { idempotencyKey: "ci", monitor: { nextCheckAt: `{{now+${aheadMs}}}`, notes } }),
  tool("complete_run", { verdict: "yielded" }),
  `on-wake ${tool("complete_run", { verdict: "done" })}`,
].join("\n");

export const wake: Scene = {
  title: "An agent asks to be woken, and the wake survives a crash",
  async play(stage, { say, check }) {
    const runId = await stage.start({ taskId: "release", command: agent, acp: { prompt }, leases: reusable });
    const yielded = await stage.when("run", runId, ({ status }) => status !== "queued" && status !== "running");
    const { monitor } = await stage.client.explain("task", "release");
    const dueAt = Date.parse(monitor?.nextCheckAt ?? "");
    const killed = await stage.kill();
    check(
      `the agent scheduled a check ${aheadMs / 1000} s ahead, and yielded`,
      yielded.decision === "scheduled_monitor_waiting" && monitor?.status === "scheduled",
    );

    say(`kill -9 ${killed}, the supervisor. It is down when the check falls due.`);
    await stage.until("the check to fall due", () => !(Date.now() <= dueAt));
    say(`A new supervisor starts, as process ${await stage.serve()}.`);

    const task = await stage.when("task", "release", ({ runs, ownerRunId }) => runs.length > 1 && ownerRunId === null);
    const { run } = await stage.settled(String(task.runs.at(-1)?.id));
    const told = run.wake?.notes === notes && (await stage.logOf(run.id)).includes(notes);
    const onTime = Date.parse(run.createdAt) >= dueAt;
    check(`it was woken once, with its notes: "${run.wake?.notes}"`, task.runs.length === 2 && told && onTime);
    check(`it finished the task, which is now ${task.status}`, task.status === "done");
  },
};
