import * as Effect from "effect/Effect";
import { type Gateway, type Operation } from "../../actors/gateway.ts";
import type { UnitOfWork } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import { refusal } from "../../errors.ts";
import { limits } from "../../limits.ts";
import { derivedId } from "../../machines/core/digest.ts";
import { to, toEnsured } from "../../machines/core/protocols.ts";
import { newTask, type TaskStatus } from "../../machines/task/protocol.ts";
import { hasRoomFor } from "../../machines/workspace/chart.ts";
import { read } from "../core/read.ts";
import { type Guarded, guarded } from "../core/seen.ts";
import { ChooseWorkspace, CreateTask, UpdateTask } from "./inputs.ts";

/** A task as a command left it. */
interface TaskAnswer {
  readonly taskId: string;
  readonly status: TaskStatus;
  readonly ownerRunId: string | null;
}

export interface Tasks {
  /** Makes a task ahead of any run, for example as a parent. One that exists is left as it is. */
  readonly create: Operation<typeof CreateTask, TaskAnswer>;
  /** Changes a task's status, assignee or work mode. Cancelling it cancels its queued runs, not its owner. */
  readonly update: Operation<typeof UpdateTask, TaskAnswer>;
  /** Takes a task from the run that owns it, and gives it to the next in the queue. The run itself goes on. */
  readonly release: Guarded<"taskId", TaskAnswer>;
  /** Has the task's later runs use another workspace. While a run is active the choice is `pending`. */
  readonly chooseWorkspace: Operation<typeof ChooseWorkspace, { readonly choice: "pending" | "applied" }>;
}

function answer(unit: UnitOfWork, taskId: string): Fx<TaskAnswer> {
  return Effect.map(unit.get("task", taskId), ({ context }) => ({
    taskId,
    status: context.status,
    ownerRunId: context.owner?.run ?? null,
  }));
}

const chooseWorkspace = Effect.fnUntraced(function* (input: typeof ChooseWorkspace.Type, unit: UnitOfWork) {
  const { taskId, workspaceId, bindingRevision: revision, key } = input;
  yield* unit.get("task", taskId);
  const receipt = derivedId("choice", key);
  const earlier = yield* unit.receipt(taskId, receipt);
  if (earlier === null) {
    const workspace = yield* unit.get("workspace", workspaceId);
    if (workspace.status === "retired") return yield* refusal("not_reopenable", `workspace ${workspaceId} is retired`);
    if (!hasRoomFor(taskId, workspace.context)) {
      const most = limits.tasksPerWorkspaceMax;
      return yield* refusal("limit_exceeded", `workspace ${workspaceId} already has ${most} unfinished tasks`);
    }
    const { source, sourceRevision } = workspace.context;
    const binding = { workspace: workspaceId, source, sourceRevision, chosen: true };
    yield* unit.send(to("task", taskId, { type: "choose", key, revision, binding }));
    unit.storeReceipt(taskId, receipt, workspaceId);
  } else if (earlier !== workspaceId) {
    return yield* refusal("idempotency_conflict", `that key was used to choose workspace ${earlier}`);
  }
  const { choice } = (yield* unit.get("task", taskId)).context;
  return { choice: choice?.key === key ? "pending" : "applied" } as const;
});

export function makeTasks(gateway: Gateway): Tasks {
  const { command } = gateway;
  return {
    create: command(
      CreateTask,
      Effect.fnUntraced(function* ({ taskId: id, status = "todo", parentTaskId: parent, assignee, mode }, unit) {
        if (parent !== undefined) yield* read(unit, "task", parent);
        yield* unit.send(toEnsured("task", newTask({ id, parent, assignee, mode }), { type: "create", status }));
        return yield* answer(unit, id);
      }),
    ),
    update: command(UpdateTask, ({ taskId, ...change }, unit) =>
      Effect.andThen(unit.send(to("task", taskId, { type: "update", ...change })), answer(unit, taskId)),
    ),
    release: guarded(gateway, "task", "taskId", (taskId, unit) =>
      Effect.andThen(unit.send(to("task", taskId, { type: "release" })), answer(unit, taskId)),
    ),
    chooseWorkspace: command(ChooseWorkspace, chooseWorkspace),
  };
}
