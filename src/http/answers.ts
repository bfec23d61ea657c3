// What routes answer, beside the views. The compiler holds each to what the library returns.

import * as Schema from "effect/Schema";
import { errorCodes } from "../errors.ts";
import { OwnExplanation } from "../kinds/core/own.ts";
import { KindName } from "../kinds/core/view.ts";
import { builtInKinds } from "../kinds/index.ts";
import { MonitorState } from "../kinds/monitor/view.ts";
import { RunStatus } from "../machines/run/protocol.ts";
import { TaskStatus } from "../machines/task/protocol.ts";
import { TranscriptEvent } from "../runner/transcript/events.ts";

const { String: Text, Boolean: Flag, Struct, Literal, Literals, NullOr } = Schema;
const entity = { kind: KindName, id: Text, status: Text };

export const Explanation = Schema.Union([
  ...builtInKinds.map(({ view }) => view.schema),
  OwnExplanation.annotate({ identifier: "OwnExplanation", description: "An entity of one of the host's own kinds." }),
]).annotate({
  identifier: "Explanation",
});
export const Entity = Struct({ ...entity, unchanged: Schema.optionalKey(Literal(true)) });
export const Change = Schema.Union([
  Struct({ type: Literal("change"), ...entity }),
  Struct({ type: Literal("resync") }),
]);
export const Run = Struct({ runId: Text, status: RunStatus, replayed: Flag }).annotate({ identifier: "RunAnswer" });
export const Recovery = Struct({ kind: Text, reason: NullOr(Text), generation: Schema.Int });
export const Lease = Struct({ leaseId: Text, replayed: Flag });
export const LogPage = Struct({ text: Text, offset: Schema.Int, nextOffset: Schema.Int, ended: Flag });
export const TranscriptPage = Struct({
  events: Schema.Array(TranscriptEvent),
  cursor: Text,
  nextCursor: Text,
  ended: Flag,
});
export const Task = Struct({ taskId: Text, status: TaskStatus, ownerRunId: NullOr(Text) });
export const Choice = Struct({ choice: Literals(["pending", "applied"]) });
export const Source = Struct({ sourceId: Text, changed: Flag });
export const Monitor = Struct({ monitor: NullOr(MonitorState), replayed: Flag }).annotate({
  identifier: "MonitorAnswer",
});
export const Signalled = Struct({ signalId: Text, replayed: Flag });
export const Tools = Schema.Array(Struct({ name: Text, description: Text, inputSchema: Schema.Unknown }));
export const Token = Struct({ token: Text });
export const Pulse = Struct({ status: Literals(["ok", "degraded"]) });

/** A command that has nothing to say answers `{}`, so that every answer is JSON. */
export const Done = Schema.Unknown.annotate({ description: "An empty object." });

export const Failure = Struct({ error: Struct({ code: Literals(errorCodes), message: Text, retryable: Flag }) });
