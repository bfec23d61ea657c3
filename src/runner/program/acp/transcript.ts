import type * as acp from "@agentclientprotocol/sdk";
import { runnerLimits, transcriptLimits } from "../../../limits.ts";
import { bounded } from "../../transcript/bounds.ts";
import type { EntryOf } from "../../transcript/events.ts";
import type { RunLog } from "../run-log.ts";
import { diffOf, outputOf, textOf } from "./content.ts";

type Call = EntryOf<"tool_call">;

/** Turns a turn's updates into the events of its transcript. Those about the session's settings make none. */
export class Transcript {
  readonly #log: RunLog;
  /** An update has only what has changed, and an event has the whole call. */
  readonly #open = new Map<string, { readonly call: Call; readonly announced: boolean }>();
  readonly #ended = new Map<string, true>();
  #speaking: { readonly type: string; readonly messageId: string | null | undefined } | null = null;

  constructor(log: RunLog) {
    this.#log = log;
  }

  add(update: acp.SessionUpdate): void {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        return this.#say("message", update);
      case "agent_thought_chunk":
        return this.#say("thought", update);
      case "tool_call":
      case "tool_call_update":
        return this.#track(update);
      case "plan":
        return this.#plan(update.entries);
      case "plan_update":
        if (update.plan.type === "items") return this.#plan(update.plan.entries);
        return this.#say("message", { content: { type: "text", text: update.plan.content }, messageId: "plan" });
      case "notice":
        return this.#log.note(`The agent reports: ${[update.title, update.description].filter(Boolean).join(": ")}`);
      case "compaction_update":
        if (update.status === "completed") this.#log.note("The agent has shortened its memory of the conversation.");
        return;
      default:
        return;
    }
  }

  #say(type: "message" | "thought", { content, messageId }: acp.ContentChunk): void {
    const last = this.#speaking;
    if (last?.type === type && last.messageId && messageId && last.messageId !== messageId) {
      this.#log.add({ type, text: "\n\n" });
    }
    this.#speaking = { type, messageId };
    this.#log.add({ type, text: textOf(content) });
  }

  #plan(entries: readonly acp.PlanEntry[]): void {
    this.#record({ type: "plan", steps: entries.map(({ content, status }) => ({ text: content, status })) });
  }

  #track(update: acp.ToolCallUpdate & { readonly sessionUpdate: string }): void {
    const { toolCallId: id, status } = update;
    if (id.length > runnerLimits.excerptCharsMax) return;
    if (update.sessionUpdate === "tool_call") this.#ended.delete(id);
    if (this.#ended.has(id)) return;
    const known = this.#open.get(id);
    const merged: Call = {
      ...known?.call,
      type: "tool_call",
      id,
      title: update.title || known?.call.title || update.name || "A tool call",
      tool: update.kind ?? known?.call.tool ?? "other",
      status: status === "completed" || status === "failed" ? status : "in_progress",
      input: update.rawInput ?? known?.call.input,
      output: outputOf(update, known?.call.output),
      diff: diffOf(update) ?? known?.call.diff,
    };
    const call = bounded(merged, this.#log.mask);
    const isOver = call.status !== "in_progress";
    // Some agents name a call while their model is still writing its input.
    const isForming = !isOver && status !== "in_progress" && isBlank(call.input);
    if (!known?.announced && !isForming) this.#record({ ...call, status: "in_progress", output: undefined });
    if (!isOver) {
      return keep(this.#open, id, { call, announced: known?.announced || !isForming }, transcriptLimits.openCallsMax);
    }
    this.#open.delete(id);
    keep(this.#ended, id, true, transcriptLimits.endedCallsMax);
    this.#record(call);
  }

  #record(entry: EntryOf<"plan" | "tool_call">): void {
    this.#speaking = null;
    this.#log.add(entry);
  }
}

function isBlank(input: unknown): boolean {
  return typeof input === "object" && input !== null && Object.keys(input).every((name) => name === "cwd");
}

/** Sets a key, and forgets the oldest if there are too many. */
function keep<Value>(map: Map<string, Value>, key: string, value: Value, sizeMax: number): void {
  map.set(key, value);
  for (const oldest of map.keys()) {
    if (map.size <= sizeMax) return;
    map.delete(oldest);
  }
}
