import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { WaitTarget } from "../api/following.ts";
import * as inputs from "../api/inputs.ts";
import { KindInfo } from "../api/kinds.ts";
import { Usage } from "../api/usage.ts";
import { JournalPage, Matches, Page, Status } from "../api/views.ts";
import { refusal } from "../errors.ts";
import { Stakes } from "../kinds/core/stakes.ts";
import { WaitingLine } from "../kinds/limit/line.ts";
import { LimitStanding } from "../kinds/limit/standing.ts";
import { ReadLog, ReadTranscript } from "../kinds/run/inputs.ts";
import { ExportPage, ReadExport, TaskDiff, TaskPath } from "../kinds/task/checkout.ts";
import { httpLimits } from "../limits.ts";
import type { Kind } from "../machines/core/protocols.ts";
import { Id } from "../machines/core/text.ts";
import { Duration } from "../scalars.ts";
import * as answers from "./answers.ts";
import { CallerInfo } from "./caller.ts";
import { events, Nothing, OneRun, query, type Route } from "./route.ts";
import { UsageQuery, usageAsked } from "./usage.ts";

const OneTask = Schema.Struct({ taskId: Id });
const Wait = Schema.Struct({
  ...inputs.WaitFor.fields,
  /** Over HTTP only: when to give up, as `busy`. The default, and the most, is 25 s. */
  timeout: Schema.optional(Duration),
});

/** What can be read of one tenant. */
export const queries: readonly Route[] = [
  query(
    "/api/status",
    { summary: "Counts by kind and status, and what is stuck", input: Nothing, output: Status },
    (_, { api, options }) => api.status(options),
  ),
  query(
    "/api/caller",
    { summary: "Who is asking, and the flags that lead the CLI here", input: Nothing, output: CallerInfo },
    (_, { caller }) => caller(),
  ),
  query(
    "/api/kinds",
    { summary: "The kinds of entity that this node knows", input: Nothing, output: Schema.Array(KindInfo) },
    (_, { api }) => Effect.map(api.kinds(), (all) => all.map(({ machine: _machine, ...kind }) => kind)),
  ),
  query(
    "/api/limits/list",
    { summary: "The tenant's limits", input: Nothing, output: Schema.Array(LimitStanding) },
    (_, { api, options }) => api.limits.list({}, options),
  ),
  query(
    "/api/limits/line",
    { summary: "The tenant's runs that wait for their turn, in order", input: Nothing, output: WaitingLine },
    (_, { api, options }) => api.limits.line({}, options),
  ),
  query(
    "/api/usage",
    { summary: "What the tenant has used", input: UsageQuery, output: Usage },
    (input, { api, options }) => api.usage(usageAsked(input), options),
  ),
  query(
    "/api/explain",
    { summary: "Everything about one entity", input: inputs.Target, output: answers.Explanation },
    (target, { api, options }) => api.explain(target, options),
  ),
  query(
    "/api/list",
    { summary: "A page of entities, the newest first", input: inputs.List, output: Page },
    (input, { api, options }) => api.list(input, options),
  ),
  query(
    "/api/search",
    { summary: "Entities of any kind whose ids begin with a text", input: inputs.Search, output: Matches },
    (input, { api, options }) => api.search(input, options),
  ),
  query(
    "/api/stakes",
    { summary: "What a discard would lose, by a fresh look", input: inputs.Target, output: Stakes },
    (target, { api, options }) => api.stakes(target, options),
  ),
  query(
    "/api/journal",
    {
      summary: "A page of what has happened to an entity, the newest first",
      input: inputs.ReadJournal,
      output: JournalPage,
    },
    (input, { api, options }) => api.journal(input, options),
  ),
  query(
    "/api/wait",
    { summary: "Waits for a status; if it is `busy`, ask again", input: Wait, output: answers.Explanation },
    ({ timeout = httpLimits.waitMsMax, ...target }, { api, options }) =>
      Effect.timeoutOrElse(api.waitFor(target as WaitTarget<Kind>, options), {
        duration: Math.min(timeout, httpLimits.waitMsMax),
        orElse: () => Effect.fail(refusal("busy", `${target.kind} ${target.id} is not there yet; ask again`)),
      }),
  ),
  events(
    "/api/changes",
    { summary: "Every change, as it commits", input: Nothing, output: answers.Change },
    (_, { api, options }) => Effect.succeed(api.follow(options)),
  ),
  query(
    "/api/runs/log",
    { summary: "A page of a run's log", input: ReadLog, output: answers.LogPage },
    (input, { api, options }) => api.runs.log(input, options),
  ),
  events(
    "/api/runs/log/stream",
    { summary: "A run's log, until the run ends", input: ReadLog, output: answers.LogPage },
    (input, { api, options }) => Effect.as(api.runs.log(input, options), api.runs.followLog(input, options)),
  ),
  query(
    "/api/runs/transcript",
    { summary: "A page of a run's transcript", input: ReadTranscript, output: answers.TranscriptPage },
    (input, { api, options }) => api.runs.transcript(input, options),
  ),
  events(
    "/api/runs/transcript/stream",
    { summary: "A run's transcript, until the run ends", input: ReadTranscript, output: answers.TranscriptPage },
    (input, { api, options }) =>
      Effect.as(api.runs.transcript(input, options), api.runs.followTranscript(input, options)),
  ),
  query(
    "/api/runs/input",
    { summary: "The input that a run was started with, or null", input: OneRun, output: Schema.Unknown },
    ({ runId }, { api, options }) => api.runs.input(runId, options),
  ),
  query(
    "/api/runs/output",
    { summary: "The output that a run reported, or null", input: OneRun, output: Schema.Unknown },
    ({ runId }, { api, options }) => api.runs.output(runId, options),
  ),
  query(
    "/api/tasks/path",
    { summary: "Where a task's checkout is", input: OneTask, output: TaskPath },
    ({ taskId }, { api, options }) => api.tasks.path(taskId, options),
  ),
  query(
    "/api/tasks/diff",
    { summary: "A task's whole change against its base, as a patch", input: OneTask, output: TaskDiff },
    ({ taskId }, { api, options }) => api.tasks.diff(taskId, options),
  ),
  query(
    "/api/tasks/export",
    { summary: "A page of the latest export of a task's checkout", input: ReadExport, output: ExportPage },
    (input, { api, options }) => api.tasks.export(input, options),
  ),
  query(
    "/api/tools/list",
    { summary: "The tools to offer a run's model", input: OneRun, output: answers.Tools },
    ({ runId }, { api, options }) => api.tools.list(runId, options),
  ),
];
