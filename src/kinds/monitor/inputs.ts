import * as Schema from "effect/Schema";
import { Id } from "../../machines/core/text.ts";
import { Duration, Time } from "../../scalars.ts";
import { monitorFields } from "../../tools/definitions.ts";

const { optional } = Schema;

export const SetMonitor = Schema.Struct({
  taskId: Id,
  /** New for each change. The same key again is a replay. */
  key: Id,
  /** When to wake the task. Give this or `in`. */
  at: optional(Time),
  /** How long from now. */
  in: optional(Duration),
  ...monitorFields,
});

export const ClearMonitor = Schema.Struct({
  taskId: Id,
  /** The same key again is a replay. */
  key: optional(Id),
  seen: optional(Id),
});
