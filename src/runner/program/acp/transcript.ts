import type { SessionUpdate, ToolKind } from "@agentclientprotocol/sdk";
import { runnerLimits } from "../../../limits.ts";
import type { RunLog } from "../run-log.ts";

/** Writes a turn's updates to its log: the agent's words as they are, and the rest as tagged lines. */
export class Transcript {
  readonly #log: RunLog;
  /** A permission request may name a tool call and leave its kind to an earlier update. */
  readonly #kinds = new Map<string, ToolKind>();

  constructor(log: RunLog) {
    this.#log = log;
  }

  kindOf(toolCallId: string): ToolKind | undefined {
    return this.#kinds.get(toolCallId);
  }

  add(update: SessionUpdate): void {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        return this.#log.write(update.content.type === "text" ? update.content.text : `[${update.content.type}]`);
      case "agent_thought_chunk":
        return this.#log.line(`[thought] ${update.content.type === "text" ? update.content.text : ""}`);
      case "tool_call":
      case "tool_call_update":
        if (update.kind) this.#remember(update.toolCallId, update.kind);
        return this.#log.line(["[tool]", update.toolCallId, update.title, update.status].filter(Boolean).join(" "));
      default: {
        const { sessionUpdate, ...details } = update;
        return this.#log.line(`[${sessionUpdate}] ${JSON.stringify(details).slice(0, runnerLimits.excerptCharsMax)}`);
      }
    }
  }

  #remember(toolCallId: string, kind: ToolKind): void {
    if (this.#kinds.size >= runnerLimits.toolKindsKeptMax) this.#kinds.clear();
    if (toolCallId.length <= runnerLimits.excerptCharsMax) this.#kinds.set(toolCallId, kind);
  }
}
