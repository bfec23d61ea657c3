import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { type Operation } from "../../actors/gateway.ts";
import type { Fx } from "../../errors.ts";
import { refusal } from "../../errors.ts";
import type { EntityOf } from "../../machines/core/protocols.ts";
import { to } from "../../machines/core/protocols.ts";
import { Id } from "../../machines/core/text.ts";
import { ineligibility, isReserved } from "../../machines/monitor/rules.ts";
import { notRunning } from "../../machines/run/status.ts";
import { iso, parse } from "../../scalars.ts";
import { readTokenKey } from "../../sql/settings.ts";
import type { CallOptions } from "../../sql/transaction.ts";
import { type ToolDefinition, type ToolName, toolInputs } from "../../tools/definitions.ts";
import { toolsFor } from "../../tools/offer.ts";
import { signRunToken, verifyRunToken } from "../../tools/token.ts";
import { explain } from "../core/explain.ts";
import { callHook } from "../core/hook.ts";
import { find, read } from "../core/read.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { changeMonitor } from "../monitor/commands.ts";
import type { MonitorState } from "../monitor/view.ts";
import { monitorState } from "../monitor/view.ts";
import { signalsOf } from "../signal/reading.ts";
import { viewOfTask } from "../task/view.ts";
import { complete } from "./commands.ts";
import { CallTool } from "./inputs.ts";

/** What an agent may do for its own run. */
export interface Tools {
  /** The tools to offer a run's model. */
  readonly list: Operation<typeof Id, readonly ToolDefinition[]>;
  /** Calls a tool as a run, with the arguments that its model gave. A refusal's message is written for the model. */
  readonly call: Operation<typeof CallTool, Readonly<Record<string, unknown>>>;
  /** The bearer token with which a run reaches its tools over MCP. */
  readonly token: Operation<typeof Id, string>;
  /** Whose token this is. Fails as `forbidden` unless it is a run's, and that run is running. */
  readonly authenticate: Operation<typeof Schema.String, { readonly tenant: string; readonly runId: string }>;
}

type Tool = (
  run: EntityOf<"run">,
  args: unknown,
  options: CallOptions | undefined,
) => Fx<Readonly<Record<string, unknown>>>;

function requireRunning(run: EntityOf<"run">): Fx<void> {
  const status = run.status;
  return status === "running" ? Effect.void : Effect.fail(refusal("forbidden", notRunning(run.id, status)));
}

/** A model takes any `nextCheckAt` for a wake that will come. */
function forModel(monitor: MonitorState | null): MonitorState | null {
  return monitor === null || monitor.status === "scheduled" ? monitor : { ...monitor, nextCheckAt: null };
}

export function makeTools(toolbox: Toolbox): Tools {
  const { query, reader, transact } = toolbox.gateway;
  const { config, database } = toolbox;
  const setTaskMonitor: Tool = Effect.fnUntraced(function* ({ id: runId, context: { agent, task } }, args, options) {
    const { taskId: named, idempotencyKey: key, monitor } = yield* parse(toolInputs.set_task_monitor, args);
    const taskId = named ?? task;
    const permit = config.hooks?.permitTool;
    if (permit !== undefined) {
      const call = { tenant: (yield* reader(options)).tenant, deliveryId: `${runId}.${key}` };
      const asked = callHook(toolbox, "permitTool", permit, { tool: "set_task_monitor", runId, agent, taskId }, call);
      const permitted: unknown = yield* Effect.mapError(asked, () =>
        refusal("unavailable", "the host's permission check failed, so nothing was changed"),
      );
      if (permitted !== true)
        return yield* refusal("forbidden", `the host does not permit you to change the monitor of task ${taskId}`);
    }

    return yield* transact(
      options,
      Effect.fnUntraced(function* (unit) {
        yield* unit.lock([
          { kind: "run", id: runId },
          { kind: "task", id: taskId },
          { kind: "monitor", id: taskId },
        ]);
        if (permit === undefined && unit.moment.hooks.includes("permitTool")) {
          return yield* refusal(
            "unavailable",
            "the host checks permissions, and this process was not given its permitTool hook",
          );
        }
        yield* unit.send(
          to("run", runId, { type: "monitor.ask", task: taskId, serviceName: monitor?.serviceName ?? null }),
        );
        const wanted = monitor && (({ nextCheckAt: at, ...rest }) => ({ at, ...rest }))(monitor);
        const changed = yield* changeMonitor(unit, { taskId, key, by: { run: runId, agent, task }, wanted });
        return { taskId, monitor: forModel(changed.monitor), replayed: changed.replayed };
      }),
    );
  });

  const getTaskContext: Tool = Effect.fnUntraced(function* (run, args, options) {
    const { agent, task: own, mode, wake, stateLost, checkoutRebuilt } = run.context;
    const taskId = (yield* parse(toolInputs.get_task_context, args)).taskId ?? own;
    yield* requireRunning(run);
    const from = yield* reader(options);
    const {
      status,
      assignee,
      monitor,
      mode: taskMode,
      ownerRunId,
      parentTaskId,
      wait,
    } = yield* explain(from, viewOfTask, yield* find(from, { kind: "task", id: taskId }));
    if (taskId !== own && assignee !== agent)
      return yield* refusal("forbidden", `task ${taskId} is not assigned to you`);
    const eligible = ineligibility({ status, assignee, mode: taskMode, owner: ownerRunId }, agent) === null;
    const mayYield = taskId === own && eligible && monitor?.status === "scheduled" && !isReserved(monitor.serviceName);
    return {
      now: iso(wait === null ? Date.now() : Date.parse(wait.since) + wait.ageMs),
      task: { id: taskId, status, assignee, parentTaskId },
      run: {
        id: run.id,
        mode,
        wake,
        stateLost: stateLost || checkoutRebuilt,
        checkoutRebuilt,
        signals: yield* signalsOf(from, own, run.context.key),
      },
      monitor: forModel(monitor),
      continuation: mayYield
        ? { key: `task-monitor:${taskId}:${monitor.nextCheckAt}`, tool: "complete_run", verdict: "yielded" }
        : null,
    };
  });

  const completeRun: Tool = Effect.fnUntraced(function* ({ id: runId, context: { task } }, args, options) {
    const { verdict, summary } = yield* parse(toolInputs.complete_run, args);
    return yield* transact(
      options,
      Effect.fnUntraced(function* (unit) {
        const { replayed } = yield* complete({ runId, verdict, output: summary ? { summary } : undefined }, unit);
        const monitor = verdict === "yielded" ? yield* unit.find("monitor", task) : null;
        const woken =
          monitor && `You will be woken in a new run at ${monitorState(monitor).nextCheckAt}, with your notes. `;
        return { accepted: true, replayed, message: `${woken ?? ""}End your turn now.` };
      }),
    );
  });

  const tools: Record<ToolName, Tool> = {
    set_task_monitor: setTaskMonitor,
    get_task_context: getTaskContext,
    complete_run: completeRun,
  };

  return {
    list: query(Id, (runId, from) => Effect.map(read(from, "run", runId), ({ context: { mode } }) => toolsFor(mode))),
    call: Effect.fnUntraced(function* (input, options) {
      const { runId, name, arguments: args } = yield* parse(CallTool, input);
      if (!Object.hasOwn(tools, name))
        return yield* refusal("not_found", `there is no tool ${name}; there are ${Object.keys(tools).join(", ")}`);
      return yield* tools[name as ToolName](yield* read(yield* reader(options), "run", runId), args ?? {}, options);
    }),
    token: query(Id, (runId, from) =>
      Effect.map(Effect.andThen(read(from, "run", runId), from.run(readTokenKey, null)), (key) =>
        signRunToken(key, from.tenant, runId),
      ),
    ),
    authenticate: Effect.fnUntraced(function* (token) {
      const bearer = verifyRunToken(yield* database.run(readTokenKey, null), token);
      if (bearer === null) return yield* refusal("forbidden", "that is not a run's token");
      const run = read(yield* reader({ tenant: bearer.tenant }), "run", bearer.runId);
      yield* Effect.flatMap(
        Effect.mapError(run, (error) => (error.code === "not_found" ? refusal("forbidden", error.message) : error)),
        requireRunning,
      );
      return bearer;
    }),
  };
}
