import * as Schema from "effect/Schema";
import { Id } from "../../machines/core/text.ts";
import { TaskStatus, WorkMode } from "../../machines/task/protocol.ts";
import { between, Seen } from "../../scalars.ts";

const { optional } = Schema;

const taskFields = {
  taskId: Id,
  /** A new task's default is `todo`. */
  status: optional(TaskStatus),
  /** The agent whose task it is, or null for nobody. */
  assignee: optional(Schema.NullOr(Id)),
  /** The mode of runs that name none. A new task's default is `standard`. */
  mode: optional(WorkMode),
};

export const CreateTask = Schema.Struct({
  ...taskFields,
  /** Its parent, which must exist. */
  parentTaskId: optional(Id),
});

export const UpdateTask = Schema.Struct(taskFields);

export const ChooseWorkspace = Schema.Struct({
  taskId: Id,
  /** The workspace that its later runs use. */
  workspaceId: Id,
  /** The task's, from `explain`. The choice is refused if another was made since. */
  bindingRevision: between(0, 2 ** 31),
  /** Choosing again with the same task and key is a replay. */
  key: Id,
});

export const TaskAsSeen = Schema.Struct({ taskId: Id, seen: Seen });
