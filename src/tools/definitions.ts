import * as Schema from "effect/Schema";
import { limits } from "../limits.ts";
import { Id, text } from "../machines/core/text.ts";
import { RecoveryPolicy } from "../machines/monitor/protocol.ts";
import { Verdict } from "../machines/run/protocol.ts";
import { Time } from "../scalars.ts";

const described = <S extends Schema.Top>(description: string, schema: S) => schema.annotate({ description });
/** Models send null for what they would leave out, and some providers make them. */
const optional = <S extends Schema.Top>(description: string, schema: S) =>
  Schema.optionalKey(described(description, Schema.NullOr(schema)));

export const monitorFields = {
  notes: described("What to check, for you to read when you are woken.", text(1, limits.monitorNotesCharsMax)),
  serviceName: optional("What you are waiting on, such as CI.", text(1, limits.monitorServiceCharsMax)),
  externalRef: optional("A URL or id for it.", text(1, limits.monitorRefCharsMax)),
  timeoutAt: optional("When to give up: ISO 8601 with an offset, later than nextCheckAt.", Time),
  maxAttempts: optional(
    "How many times this task may be woken, over its whole life.",
    Schema.Int.check(Schema.isBetween({ minimum: 1, maximum: limits.monitorAttemptsMax })),
  ),
  recoveryPolicy: optional(
    "What happens at the timeout, or when attempts are spent. The default is wake_owner.",
    RecoveryPolicy,
  ),
};

export const toolInputs = {
  set_task_monitor: Schema.Struct({
    taskId: optional("The task to monitor. The default is your own.", Id),
    idempotencyKey: described("Any text that is new for each change. Repeat it to retry a call safely.", Id),
    monitor: described(
      "The check to schedule, or null to clear it.",
      Schema.NullOr(
        Schema.Struct({
          nextCheckAt: described(
            "When to be woken: ISO 8601 with an offset, such as 2030-01-31T09:00:00Z.",
            text(1, 64),
          ).pipe(Schema.decodeTo(Time)),
          ...monitorFields,
        }),
      ),
    ),
  }),
  get_task_context: Schema.Struct({ taskId: optional("Another task of yours. The default is your own.", Id) }),
  complete_run: Schema.Struct({
    verdict: described("Where the task stands. Say yielded to wait for the monitor that you have set.", Verdict),
    summary: optional("What you did.", Schema.String),
  }),
};

/** The name of one of the agent's tools. */
export type ToolName = keyof typeof toolInputs;

/** A tool, as any model provider takes it. */
export interface ToolDefinition {
  readonly name: ToolName;
  readonly description: string;
  readonly inputSchema: { readonly type: "object"; readonly [keyword: string]: unknown };
}

const descriptions: Record<ToolName, string> = {
  set_task_monitor:
    "Ask to be woken later, for example to check on CI, instead of waiting. A task has one monitor, and this replaces it. Then call complete_run with the verdict yielded.",
  get_task_context: "Read your task, its monitor and the current time. After a wake, this has the notes that you left.",
  complete_run: "Report your result, once, as the last thing that you do.",
};

export const toolDefinitions: readonly ToolDefinition[] = (Object.keys(toolInputs) as ToolName[]).map((name) => ({
  name,
  description: descriptions[name],
  inputSchema: {
    ...Schema.toJsonSchemaDocument(toolInputs[name], { onExcessProperty: "error" }).schema,
    type: "object",
  },
}));
