import * as Command from "effect/cli/Command";
import { failure } from "../failure.ts";
import { json, optional, runId, taskId, text } from "../flags.ts";
import { handler } from "../invocation.ts";
import { inert } from "../text.ts";

const answer = (name: "approve" | "deny", done: string) =>
  Command.make(
    name,
    { runId, approvalId: optional(text("approval", "ID", "Answer only this request, as explain shows it")) },
    handler(async (input, cli) => {
      // The request that is named in the answer is the one that was answered, even if another has come since.
      const { approval } = await cli.client.explain("run", input.runId);
      const approvalId = input.approvalId ?? approval?.id;
      if (approvalId === undefined) throw failure(`run ${input.runId} is not waiting for an approval`);
      const answered = await cli.client.post(`runs/${name}`, { runId: input.runId, approvalId });
      await cli.print(answered, answered.replayed ? `${done} already.` : `${done}: ${inert(approval?.title ?? "")}`);
    }),
  );

export const approve = Command.withDescription(
  answer("approve", "Approved"),
  "Allow what a run's agent is waiting for",
);

export const deny = Command.withDescription(answer("deny", "Denied"), "Refuse what a run's agent is waiting for");

export const signal = Command.make(
  "signal",
  {
    taskId,
    key: text("key", "KEY", "Sending again with the same task and key changes nothing"),
    text: optional(text("text", "TEXT", "For the agent to read")),
    payload: json("payload", "Data for the woken run"),
  },
  handler(async (input, cli) => {
    const sent = await cli.client.post("signals/send", input);
    await cli.print(
      sent,
      sent.replayed
        ? "That signal had been sent already."
        : `Sent. Task ${input.taskId} is woken when it is next free.`,
    );
  }),
).pipe(Command.withDescription("Give a task news, such as a CI result or a reply"));
