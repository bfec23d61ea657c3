import * as Command from "effect/cli/Command";
import type { EntityAnswer } from "../../kinds/core/kind.ts";
import { Disposition } from "../../machines/lease/protocol.ts";
import { TaskStatus, WorkMode } from "../../machines/task/protocol.ts";
import { quote } from "../../shell.ts";
import { misuse } from "../failure.ts";
import { argument, choice, optional, runId, seen, target, text, toggle } from "../flags.ts";
import { handler, type Invocation } from "../invocation.ts";
import { kindMeant } from "../kinds.ts";
import { renderStakes } from "../stakes.ts";

/** These commands are committed at once and carried out afterwards, so the status may be about to change. */
export function report(cli: Invocation, answer: object, done: string, entity: EntityAnswer): Promise<void> {
  const { kind, id, status, unchanged } = entity;
  const more = cli.command(`explain ${kind} ${id.startsWith("-") ? "-- " : ""}${quote(id)}`);
  const said = unchanged
    ? `Nothing to do: ${kind} ${id} is ${status}.`
    : `${done} ${kind} ${id}, which is ${status} now.`;
  return cli.print(answer, `${said} See: ${more}`);
}

const onRun = (name: "cancel" | "resolve", done: string) =>
  Command.make(
    name,
    { runId, seen },
    handler(async (input, cli) => {
      const answer = await cli.client.post(`runs/${name}`, input);
      const { runId: id, status, replayed } = answer;
      await report(cli, answer, done, { kind: "run", id, status, ...(replayed ? { unchanged: true } : {}) });
    }),
  );

export const cancel = Command.withDescription(onRun("cancel", "Cancelling"), "End a run and its processes");

export const resolve = Command.withDescription(
  onRun("resolve", "Lifted the hold on"),
  "Lift a run's hold, on your word that its processes are gone",
);

export const retry = Command.make(
  "retry",
  { ...target, after: choice("after", Disposition.literals, "For a run's export, what then becomes of its sandbox") },
  handler(async ({ after, ...ref }, cli) => {
    const answer = await cli.client.post("retry", { ...ref, kind: await kindMeant(cli, ref.kind), disposition: after });
    const hasEnded = answer.kind === "run" && answer.status !== "queued" && answer.status !== "running";
    await report(cli, answer, hasEnded ? "Not running it again, but exporting the work of" : "Retrying", answer);
  }),
).pipe(Command.withDescription("Try a failed step again now"));

export const discard = Command.make(
  "discard",
  {
    ...target,
    seen,
    writeOff: toggle("write-off", "Delete nothing: forget it, and journal what is left where"),
    dryRun: toggle("dry-run", "Only look at what would be lost"),
  },
  handler(async ({ dryRun, ...input }, cli) => {
    const kind = await kindMeant(cli, input.kind);
    if (dryRun) {
      if (input.writeOff || input.seen !== undefined)
        throw misuse("--dry-run: goes with neither --write-off nor --seen");
      const stakes = await cli.client.get("stakes", { kind, id: input.id });
      return cli.print(stakes, ...renderStakes(cli, stakes));
    }
    const answer = await cli.client.post("discard", { ...input, kind });
    await report(cli, answer, input.writeOff ? "Wrote off" : "Discarding", answer);
  }),
).pipe(
  Command.withDescription("Give up a workspace, lease, errand or run's failed export, and lose whatever only it holds"),
);

export const reopen = Command.make(
  "reopen",
  { workspaceId: argument("workspace", "The workspace's id") },
  handler(async ({ workspaceId }, cli) => {
    const answer = await cli.client.post("reopen", { kind: "workspace", id: workspaceId });
    await report(cli, answer, "Reopening", answer);
  }),
).pipe(Command.withDescription("Bring back a workspace that was removed, or has vanished"));

export const task = Command.make(
  "task",
  {
    taskId: argument("id", "The task's id"),
    status: choice("status", TaskStatus.literals, "Its new status"),
    assignee: optional(text("assignee", "NAME", "Its new assignee; empty for none")),
    mode: choice("mode", WorkMode.literals, "Its new work mode"),
    release: toggle("release", "Take it from the run that owns it. That run goes on"),
    seen,
  },
  handler(async ({ taskId, release, status, assignee, mode, ...asSeen }, cli) => {
    if (!release && asSeen.seen !== undefined) throw misuse("--seen: is for --release");
    if (release === ((status ?? assignee ?? mode) !== undefined))
      throw misuse("give either --release, or any of --status, --assignee and --mode");
    const answer = await (release
      ? cli.client.post("tasks/release", { taskId, ...asSeen })
      : cli.client.post("tasks/update", { taskId, status, mode, assignee: assignee === "" ? null : assignee }));
    const owner = answer.ownerRunId === null ? "no run" : `run ${answer.ownerRunId}`;
    await cli.print(answer, `Task ${taskId} is ${answer.status}, and ${owner} owns it.`);
  }),
).pipe(Command.withDescription("Change a task, or release it from its run"));
