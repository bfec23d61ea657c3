import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import * as inputs from "../api/inputs.ts";
import { Collected } from "../api/views.ts";
import { ClearMonitor, SetMonitor } from "../kinds/monitor/inputs.ts";
import {
  AnswerRequest,
  AppendEvents,
  CallTool,
  CompleteRun,
  FailRun,
  Heartbeat,
  HoldRun,
  RecoverRun,
  RegisterLease,
  RunAsSeen,
  StartRun,
} from "../kinds/run/inputs.ts";
import { SendSignal } from "../kinds/signal/commands.ts";
import { DefineSource } from "../kinds/source/inputs.ts";
import { ChooseWorkspace, CreateTask, TaskAsSeen, UpdateTask } from "../kinds/task/inputs.ts";
import { Id } from "../machines/core/text.ts";
import * as answers from "./answers.ts";
import { command, OneRun, type Route } from "./route.ts";

const OneSource = Schema.Struct({ sourceId: Id });

/** What can be done within one tenant. */
export const commands: readonly Route[] = [
  command(
    "/api/runs/start",
    { summary: "Starts a run, making its task if need be", input: StartRun, output: answers.Run },
    (input, { api, options }) => api.runs.start(input, options),
  ),
  command(
    "/api/runs/heartbeat",
    { summary: "Shows that a hosted run is alive", input: Heartbeat, output: answers.Run },
    (input, { api, options }) => api.runs.heartbeat(input, options),
  ),
  command(
    "/api/runs/append",
    { summary: "Adds to a hosted run's transcript and log", input: AppendEvents, output: answers.Done },
    (input, { api, options }) => api.runs.append(input, options),
  ),
  command(
    "/api/runs/complete",
    { summary: "Reports a run's one result", input: CompleteRun, output: answers.Run },
    (input, { api, options }) => api.runs.complete(input, options),
  ),
  command(
    "/api/runs/fail",
    { summary: "Ends a hosted run that has no result", input: FailRun, output: answers.Run },
    (input, { api, options }) => api.runs.fail(input, options),
  ),
  command(
    "/api/runs/cancel",
    { summary: "Ends a run, and a managed run's processes", input: RunAsSeen, output: answers.Run },
    (input, { api, options }) => api.runs.cancel(input, options),
  ),
  command(
    "/api/runs/approve",
    { summary: "Allows what a run's agent is waiting for", input: AnswerRequest, output: answers.Run },
    (input, { api, options }) => api.runs.approve(input, options),
  ),
  command(
    "/api/runs/deny",
    { summary: "Refuses what a run's agent is waiting for", input: AnswerRequest, output: answers.Run },
    (input, { api, options }) => api.runs.deny(input, options),
  ),
  command(
    "/api/runs/hold",
    { summary: "Says that a run's process may still be alive", input: HoldRun, output: answers.Run },
    (input, { api, options }) => api.runs.hold(input, options),
  ),
  command(
    "/api/runs/resolve",
    { summary: "Lifts a hold", input: RunAsSeen, output: answers.Run },
    (input, { api, options }) => api.runs.resolve(input, options),
  ),
  command(
    "/api/runs/recover",
    { summary: "Classifies a hosted run after a restart", input: RecoverRun, output: answers.Recovery },
    (input, { api, options }) => api.runs.recover(input, options),
  ),
  command(
    "/api/runs/register-lease",
    { summary: "Hands over a resource that the host made", input: RegisterLease, output: answers.Lease },
    (input, { api, options }) => api.runs.registerLease(input, options),
  ),
  command(
    "/api/tasks/create",
    { summary: "Makes a task ahead of any run", input: CreateTask, output: answers.Task },
    (input, { api, options }) => api.tasks.create(input, options),
  ),
  command(
    "/api/tasks/update",
    { summary: "Changes a task's status, assignee or mode", input: UpdateTask, output: answers.Task },
    (input, { api, options }) => api.tasks.update(input, options),
  ),
  command(
    "/api/tasks/release",
    { summary: "Takes a task from the run that owns it", input: TaskAsSeen, output: answers.Task },
    (input, { api, options }) => api.tasks.release(input, options),
  ),
  command(
    "/api/tasks/choose-workspace",
    { summary: "Has later runs use another workspace", input: ChooseWorkspace, output: answers.Choice },
    (input, { api, options }) => api.tasks.chooseWorkspace(input, options),
  ),
  command(
    "/api/sources/define",
    { summary: "Makes or edits a source", input: DefineSource, output: answers.Source },
    (input, { api, options }) => api.sources.define(input, options),
  ),
  command(
    "/api/sources/delete",
    { summary: "Deletes a source that has no storage left", input: OneSource, output: answers.Done },
    ({ sourceId }, { api, options }) => api.sources.delete(sourceId, options),
  ),
  command(
    "/api/monitors/set",
    { summary: "Schedules a task's monitor", input: SetMonitor, output: answers.Monitor },
    (input, { api, options }) => api.monitors.set(input, options),
  ),
  command(
    "/api/monitors/clear",
    { summary: "Clears a task's monitor", input: ClearMonitor, output: answers.Monitor },
    (input, { api, options }) => api.monitors.clear(input, options),
  ),
  command(
    "/api/monitors/trigger",
    { summary: "Wakes a task now", input: TaskAsSeen, output: answers.Monitor },
    (input, { api, options }) => api.monitors.trigger(input, options),
  ),
  command(
    "/api/signals/send",
    {
      summary: "Gives a task news, and has it woken when it is next free",
      input: SendSignal,
      output: answers.Signalled,
    },
    (input, { api, options }) => api.signals.send(input, options),
  ),
  command(
    "/api/tools/call",
    { summary: "Calls an agent's tool as a run", input: CallTool, output: Schema.Unknown },
    (input, { api, options }) => api.tools.call(input, options),
  ),
  command(
    "/api/tools/token",
    { summary: "The token with which a run reaches its tools", input: OneRun, output: answers.Token },
    ({ runId }, { api, options }) => Effect.map(api.tools.token(runId, options), (token) => ({ token })),
  ),
  // Over HTTP a kind is its name, which the library takes too, though its types ask for the definition.
  command(
    "/api/create",
    { summary: "Starts an entity of one of the host's own kinds", input: inputs.Create, output: answers.Entity },
    (input, { api, options }) => api.create(input as never, options),
  ),
  command(
    "/api/send",
    {
      summary: "Sends an event to an entity of one of the host's own kinds",
      input: inputs.Send,
      output: answers.Entity,
    },
    (input, { api, options }) => api.send(input as never, options),
  ),
  command(
    "/api/retry",
    { summary: "Brings a failed step forward", input: inputs.Retry, output: answers.Entity },
    (input, { api, options }) => api.retry(input, options),
  ),
  command(
    "/api/discard",
    { summary: "Gives up what is kept, with whatever only it holds", input: inputs.Discard, output: answers.Entity },
    (input, { api, options }) => api.discard(input, options),
  ),
  command(
    "/api/reopen",
    { summary: "Brings back a workspace that was removed", input: inputs.Reopen, output: answers.Entity },
    (input, { api, options }) => api.reopen(input, options),
  ),
  command(
    "/api/gc",
    { summary: "Removes now what is safe to remove", input: inputs.Collect, output: Collected },
    (input, { api, options }) => api.gc(input, options),
  ),
];
