import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { EntityOf } from "../../machines/core/protocols.ts";
import { RunStatus } from "../../machines/run/protocol.ts";
import { TaskStatus, WorkMode } from "../../machines/task/protocol.ts";
import { listByTask } from "../../sql/lists.ts";
import { relatives } from "../core/read.ts";
import type { KindView } from "../core/view.ts";
import { explanationOf } from "../core/view.ts";
import { MonitorState, monitorState } from "../monitor/view.ts";

const { String: Text, Int, NullOr, Array: Many, Struct } = Schema;
const Maybe = NullOr(Text);

const schema = explanationOf("task", {
  status: TaskStatus,
  assignee: Maybe,
  mode: WorkMode,
  parentTaskId: Maybe,
  ownerRunId: Maybe,
  blockedBecause: Maybe,
  workspaceId: Maybe,
  bindingRevision: Int,
  /** The latest hundred, oldest first. */
  runs: Many(Struct({ id: Text, status: Text })),
  monitor: NullOr(MonitorState),
  /** Signals that no run has yet answered. */
  unreadSignals: Int,
});

export const viewOfTask: KindView<EntityOf<"task">, typeof schema> = {
  schema,
  actions: ["release"],
  details: Effect.fnUntraced(function* ({ id, context }, reader) {
    const { assignee, mode, parent, owner, blockedBy, binding, bindingRevision, monitored } = context;
    const page = {
      tenant: reader.tenant,
      kind: "run",
      task: id,
      statuses: RunStatus.literals,
      after: null,
      limit: 100,
    };
    const runs = (yield* reader.run(listByTask, page)).rows
      .map((run) => ({ id: run.id, status: run.status }))
      .reverse();
    const [monitor] = yield* relatives(reader, "monitor", monitored ? [id] : []);
    return {
      assignee,
      mode,
      parentTaskId: parent,
      ownerRunId: owner?.run ?? null,
      blockedBecause: blockedBy,
      workspaceId: binding?.workspace ?? null,
      bindingRevision,
      runs,
      monitor: monitor?.context.schedule ? monitorState(monitor) : null,
      unreadSignals: monitor ? monitor.context.signals.came - monitor.context.signals.read : 0,
    };
  }),
};
