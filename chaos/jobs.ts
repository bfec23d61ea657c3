import { tool } from "../src/demo/scene.ts";
import type { Random } from "./random.ts";

/** The tenant of all managed runs. */
export const crewTenant = { tenant: "crew" } as const;

/** What real agents will do with one task, in remote sandboxes and a git repository. */
export interface Job {
  readonly id: string;
  /** A `conversation` is an ACP agent that asks before it edits, yields, and is woken by a signal. */
  readonly shape: "commands" | "conversation";
  /** What becomes of the sandbox after each run. */
  readonly dispositions: readonly ("destroy" | "stop_and_retain")[];
  /** Otherwise its task is finished while the only copy of its work is its export. */
  readonly pushes: boolean;
  readonly isApproved: boolean;
  /** The signal is sent while the agent is still at work. */
  readonly isSignalledEarly: boolean;
}

export function planJob(id: string, random: Random): Job {
  const shape = random.chance(0.4) ? "conversation" : "commands";
  const length = shape === "conversation" ? 2 : random.between(1, 3);
  return {
    id,
    shape,
    dispositions: Array.from({ length }, () => random.pick(["destroy", "stop_and_retain"] as const)),
    pushes: random.chance(0.85),
    isApproved: random.chance(0.7),
    isSignalledEarly: random.chance(0.5),
  };
}

/** How far each run counts in its log. */
export const countsTo = 12;
export const editedFile = "edited.txt";

/** The one line that an agent writes in a file. No two files have the same. */
export function textOf(task: string, file: string): string {
  return `${file} of ${task}`;
}

/** One run's work, as a line of shell: a commit and an untracked file, each noted in the diary once it is made. */
export function script(task: string, step: string, pushes: boolean): string {
  const note = (words: string) => `echo "${task} ${words}" >> "$DIARY"`;
  return [
    note(`begin ${step}`),
    `echo ${step} > committed-${step}; git add committed-${step}; git commit -qm ${step}`,
    note("commit $(git rev-parse HEAD)"),
    `echo ${textOf(task, `untracked-${step}`)} > untracked-${step}`,
    note(`file untracked-${step}`),
    `for n in $(seq ${countsTo}); do echo "count $n"; sleep 0.1; done`,
    ...(pushes ? ["git add --all; git commit -qm Rest; git push -q"] : []),
    note(`end ${step}`),
  ].join("; ");
}

/** Later than any trial's clock gets, so that only the signal wakes the task. */
const nextCheckAt = new Date(Date.now() + 365 * 24 * 3_600_000).toISOString();

export function prompt({ id, pushes }: Job): string {
  return [
    `edit ${editedFile} ${textOf(id, editedFile)}`,
    `sh ${script(id, "0", false)}`,
    tool("set_task_monitor", { idempotencyKey: "ci", monitor: { nextCheckAt, notes: "CI" } }),
    tool("complete_run", { verdict: "yielded" }),
    `on-wake sh ${script(id, "1", pushes)}`,
  ].join("\n");
}
