import * as Schema from "effect/Schema";
import { Id } from "../../machines/core/text.ts";
import { Duration, Time } from "../../scalars.ts";
import { monitorFields } from "../../tools/definitions.ts";

const { optional } = Schema;

export const SetMonitor = Schema.Struct({
  taskId: Id,
  key: Id,
  at: optional(Time),
  in: optional(Duration),
  ...monitorFields,
});

export const ClearMonitor = Schema.Struct({ taskId: Id, key: optional(Id), seen: optional(Id) });
