import { type Narrator, reusable, type Scene } from "../scene.ts";
import { agent, type Stage } from "../stage.ts";

const notes = "Has CI passed on the release branch?";
/** On a busy machine the first may fall due before the supervisor is killed, which would show nothing. */
const leadsMs = [3000, 10_000, 30_000];

const tool = (name: string, input: object) => `tool ${name} ${JSON.stringify(input)}`;

/** Has an agent schedule a check and yield, and kills the supervisor. Gives the check's time, if that is still ahead. */
async function yieldAndCrash(stage: Stage, taskId: string, leadMs: number, { say, check }: Narrator) {
  const prompt = [
    tool("set_task_monitor", { idempotencyKey: "ci", monitor: { nextCheckAt: `{{now+${leadMs}}}`, notes } }),
    tool("complete_run", { verdict: "yielded" }),
    `on-wake ${tool("complete_run", { verdict: "done" })}`,
  ].join("\n");
  const runId = await stage.start({ taskId, command: agent, acp: { prompt }, leases: reusable });
  const { decision } = await stage.ended(runId);
  const { monitor } = await stage.client.explain("task", taskId);
  const dueAt = Date.parse(monitor?.nextCheckAt ?? "");
  const killed = await stage.kill();
  if (Date.now() < dueAt) {
    check(
      `the agent scheduled a check ${leadMs / 1000} s ahead, and yielded`,
      decision === "scheduled_monitor_waiting",
    );
    say(`kill -9 ${killed}, the supervisor. It is down when the check falls due.`);
    return dueAt;
  }
  say(`${leadMs / 1000} s were too few to yield and kill the supervisor in.`);
  await stage.serve();
  if (monitor !== null) await stage.when("task", taskId, ({ status }) => status === "done");
  return null;
}

export const wake: Scene = {
  title: "An agent asks to be woken, and the wake survives a crash",
  async play(stage, narrator) {
    const { say, check } = narrator;
    for (const [index, leadMs] of leadsMs.entries()) {
      const taskId = `release-${index + 1}`;
      const dueAt = await yieldAndCrash(stage, taskId, leadMs, narrator);
      if (dueAt === null) continue;
      await stage.until("the check to fall due", () => Date.now() > dueAt);
      say(`A new supervisor starts, as process ${await stage.serve()}.`);

      const { runs } = await stage.when("task", taskId, (found) => found.runs.length > 1);
      const { run } = await stage.settled(String(runs.at(-1)?.id));
      const task = await stage.client.explain("task", taskId);
      const told = run.wake?.notes === notes && (await stage.logOf(run.id)).includes(notes);
      const notEarly = Date.parse(run.createdAt) >= dueAt;
      check(`it was woken once, with its notes: "${run.wake?.notes}"`, task.runs.length === 2 && told && notEarly);
      return check(`it finished the task, which is now ${task.status}`, task.status === "done");
    }
    check("the agent scheduled a check and yielded", false);
  },
};
