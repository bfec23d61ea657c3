import * as Schema from "effect/Schema";
import { Id } from "../../machines/core/text.ts";
import { TaskStatus, WorkMode } from "../../machines/task/protocol.ts";
import { between, Seen } from "../../scalars.ts";

const { optional } = Schema;

const taskFields = {
  taskId: Id,
  status: optional(TaskStatus),
  assignee: optional(Schema.NullOr(Id)),
  mode: optional(WorkMode),
};

export const CreateTask = Schema.Struct({ ...taskFields, parentTaskId: optional(Id) });

export const UpdateTask = Schema.Struct(taskFields);

export const ChooseWorkspace = Schema.Struct({
  taskId: Id,
  workspaceId: Id,
  bindingRevision: between(0, 2 ** 31),
  key: Id,
});

export const TaskAsSeen = Schema.Struct({ taskId: Id, seen: Seen });
