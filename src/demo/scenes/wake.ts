import { agent, type Installation } from "../installation.ts";
import { type Narrator, reusable, type Scene, tool } from "../scene.ts";

const notes = "Has CI passed on the release branch?";
/** On a busy machine the first may fall due before the supervisor is killed, which would show nothing. */
const leadsMs = [3000, 10_000, 30_000];

/** Has an agent schedule a check and yield, and kills the supervisor. Gives the check's time, if that is still ahead. */
async function yieldAndCrash(installation: Installation, taskId: string, leadMs: number, { say, check }: Narrator) {
  const prompt = [
    tool("set_task_monitor", { idempotencyKey: "ci", monitor: { nextCheckAt: `{{now+${leadMs}}}`, notes } }),
    tool("complete_run", { verdict: "yielded" }),
    `on-wake ${tool("complete_run", { verdict: "done" })}`,
  ].join("\n");
  const runId = await installation.start({ taskId, command: agent, acp: { prompt }, leases: reusable });
  const { decision } = await installation.ended(runId);
  const { monitor } = await installation.client.explain("task", taskId);
  const dueAt = Date.parse(monitor?.nextCheckAt ?? "");
  const killed = await installation.kill();
  if (Date.now() < dueAt) {
    check(
      `the agent scheduled a check ${leadMs / 1000} s ahead, and yielded`,
      decision === "scheduled_monitor_waiting",
    );
    say(`kill -9 ${killed}, the supervisor. It is down when the check falls due.`);
    return dueAt;
  }
  say(`${leadMs / 1000} s were too few to yield and kill the supervisor in.`);
  await installation.serve();
  if (monitor !== null) await installation.when("task", taskId, ({ status }) => status === "done");
  return null;
}

export const wake: Scene = {
  title: "An agent asks to be woken, and the wake survives a crash",
  async play(installation, narrator) {
    const { say, check } = narrator;
    for (const [index, leadMs] of leadsMs.entries()) {
      const taskId = `release-${index + 1}`;
      const dueAt = await yieldAndCrash(installation, taskId, leadMs, narrator);
      if (dueAt === null) continue;
      await installation.until("the check to fall due", () => Date.now() > dueAt);
      say(`A new supervisor starts, as process ${await installation.serve()}.`);

      const { runs } = await installation.when("task", taskId, (found) => found.runs.length > 1);
      const { run } = await installation.settled(String(runs.at(-1)?.id));
      const task = await installation.client.explain("task", taskId);
      const told = run.wake?.notes === notes && (await installation.logOf(run.id)).includes(notes);
      const notEarly = Date.parse(run.createdAt) >= dueAt;
      check(`it was woken once, with its notes: "${run.wake?.notes}"`, task.runs.length === 2 && told && notEarly);
      return check(`it finished the task, which is now ${task.status}`, task.status === "done");
    }
    check("the agent scheduled a check and yielded", false);
  },
};
