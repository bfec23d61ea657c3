import * as Schema from "effect/Schema";

const { String: Text, Struct, Literal, Literals, optional } = Schema;

/** Events of one of these types that follow one another are pieces of one text. */
const Message = Struct({ type: Literal("message"), text: Text });
const Thought = Struct({ type: Literal("thought"), text: Text });
const Output = Struct({ type: Literal("output"), stream: Literals(["stdout", "stderr"]), text: Text });

/** Something in the event was too long, and has been cut. */
const truncated = optional(Literal(true));

/** The whole plan, as it now stands. */
const Plan = Struct({
  type: Literal("plan"),
  steps: Schema.Array(Struct({ text: Text, status: Literals(["pending", "in_progress", "completed"]) })),
  truncated,
});

/** `oldText` is null for a new file. */
const FileChange = Struct({ path: Text, oldText: Schema.NullOr(Text), newText: Text });
export type FileChange = typeof FileChange.Type;

/** A call as it begins, and again, with the same `id`, as it ends. */
const ToolCall = Struct({
  type: Literal("tool_call"),
  id: Text,
  title: Text,
  /** ACP's kind of tool, such as `edit` or `execute`. */
  tool: Text,
  status: Literals(["in_progress", "completed", "failed"]),
  input: optional(Schema.Unknown),
  output: optional(Text),
  diff: optional(Schema.Array(FileChange)),
  truncated,
});

const Permission = Struct({
  type: Literal("permission"),
  title: Text,
  tool: Text,
  decision: Literals(["allowed", "denied"]),
  by: Literals(["policy", "person", "timeout"]),
  toolCallId: optional(Text),
});

/** The agent took a session up again: this run's own after an interruption, or an earlier run's. */
const Resume = Struct({ type: Literal("resume"), from: Literals(["interruption", "earlier_run"]) });

/** A remark by Moorline or the host, and not by the agent. */
const Note = Struct({ type: Literal("note"), text: Text });

/** What can be added to a transcript. */
export const TranscriptEntry = Schema.Union([Message, Thought, Output, Plan, ToolCall, Permission, Resume, Note]);
export type TranscriptEntry = typeof TranscriptEntry.Type;

/** One thing that happened in a run, with the time at which it was recorded, in ISO 8601. */
export const TranscriptEvent = Schema.Union(
  TranscriptEntry.members.map((entry) => Struct({ ...entry.fields, at: Text })),
).annotate({ identifier: "TranscriptEvent" }) as Schema.Top as Schema.Codec<TranscriptEvent>;
export type TranscriptEvent = TranscriptEntry & { readonly at: string };

export type EntryOf<Type extends TranscriptEntry["type"]> = Extract<TranscriptEntry, { type: Type }>;

/** A part of a text that comes bit by bit. */
export type Piece = EntryOf<"message" | "thought" | "output">;
