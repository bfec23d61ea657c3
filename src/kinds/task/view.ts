import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { limits } from "../../limits.ts";
import type { ContextOf, EntityOf } from "../../machines/core/protocols.ts";
import { RunStatus } from "../../machines/run/protocol.ts";
import { TaskStatus, WorkMode } from "../../machines/task/protocol.ts";
import { listByTask } from "../../sql/lists.ts";
import { relatives } from "../core/read.ts";
import type { KindView } from "../core/view.ts";
import { explanationOf } from "../core/view.ts";
import { MonitorState, monitorState } from "../monitor/view.ts";
import { purposesOf } from "../run/command.ts";

const { String: Text, Int, Boolean: Flag, NullOr, Array: Many, Struct } = Schema;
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
  /** It has earlier ones too. `list` by `taskId` pages through them all. */
  moreRuns: Flag,
  monitor: NullOr(MonitorState),
  /** Signals that no run has yet answered. */
  unreadSignals: Int,
});

/** A review or a question says less about a task than the work itself does. */
const mainRun = ({ template, newestRun }: ContextOf<"task">) => template ?? newestRun;

export const viewOfTask: KindView<EntityOf<"task">, typeof schema> = {
  schema,
  actions: ["release"],
  caption: ({ context: { assignee } }) => ({ title: assignee && `assigned to ${assignee}` }),
  titles: (tasks, reader) =>
    Effect.map(
      purposesOf(
        reader,
        tasks.flatMap(({ context }) => mainRun(context) ?? []),
      ),
      (purposes) => new Map(tasks.map(({ id, context }) => [id, purposes.get(mainRun(context) ?? "")])),
    ),
  details: Effect.fnUntraced(function* ({ id, context }, reader) {
    const { assignee, mode, parent, owner, blockedBy, binding, bindingRevision, monitored } = context;
    const page = {
      tenant: reader.tenant,
      kind: "run",
      task: id,
      statuses: RunStatus.literals,
      after: null,
      limit: limits.runsShownMax + 1,
    };
    const { rows } = yield* reader.run(listByTask, page);
    const runs = rows
      .slice(0, limits.runsShownMax)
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
      moreRuns: rows.length > runs.length,
      monitor: monitor?.context.schedule ? monitorState(monitor) : null,
      unreadSignals: monitor ? monitor.context.signals.came - monitor.context.signals.read : 0,
    };
  }),
};
