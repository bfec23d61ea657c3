import type { Entity, Message, Moment, Ref } from "../core/entity.ts";
import type { Chart } from "../core/lifecycle.ts";
import { to } from "../core/protocols.ts";
import { carry } from "../errand/protocol.ts";
import { TaskContext } from "./protocol.ts";

/** What a chart needs to follow a task: it shares the task's lock, and is on the task's list while it lives. */
export function following<Context>(taskOf: (context: Context) => string): Pick<Chart<Context>, "leader" | "notices"> {
  const tell =
    (type: "follow" | "unfollow") =>
    ({ kind, id, context }: Entity<Context>) =>
      to("task", taskOf(context), { type, follower: { kind, id } });
  return {
    leader: (context) => ({ kind: "task", id: taskOf(context) }),
    notices: { made: tell("follow"), over: tell("unfollow") },
  };
}

export function tellOfEnd(
  { id, status, revision }: TaskContext,
  followers: readonly Ref[],
  { now }: Moment,
): Message[] {
  const event = { type: "task.ended", status };
  return followers.map((follower) => carry([id, revision, now], { ...follower, event, patient: true }));
}
