import type { SessionUpdate, StopReason, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { runnerLimits } from "../../../limits.ts";
import type { ExitReason } from "../../../machines/run/runner.ts";
import { type Dialect, dig } from "../../dialects.ts";
import { MaskedStream } from "../../transcript/mask.ts";
import type { ActiveTurn } from "../turn.ts";
import { modelFailure } from "./failures.ts";
import { bounded } from "./request.ts";

const exitReasons = new Map<StopReason, ExitReason>([
  ["end_turn", "turn_ended"],
  ["max_tokens", "agent_limit"],
  ["max_turn_requests", "agent_limit"],
  ["refusal", "agent_refused"],
  ["cancelled", "cancelled"],
]);

/** Follows one prompt: its tool calls in flight, the agent's last message, and what its stop reason will mean. */
export class Course {
  readonly #turn: ActiveTurn;
  readonly #dialect: Dialect;
  readonly #inFlight = new Map<string, ToolCallUpdate>();
  #message: { readonly id: unknown; readonly stream: MaskedStream; text: string; over: boolean } | null = null;
  /** An answer that is no message, and a denial that the agent has or has not gone on from. */
  #plan: string | null = null;
  #denial: "last" | "earlier" | null = null;
  #modelFailed = false;
  #acted = false;

  constructor(turn: ActiveTurn, dialect: Dialect) {
    this.#turn = turn;
    this.#dialect = dialect;
  }

  /** The agent has called a tool, so the prompt cannot be sent again. */
  get acted(): boolean {
    return this.#acted;
  }

  add(update: SessionUpdate): void {
    if (update.sessionUpdate === "agent_message_chunk" && update.content.type === "text") {
      this.#said(update.content.text, update.messageId ?? null);
    } else if (update.sessionUpdate === "tool_call" || update.sessionUpdate === "tool_call_update") {
      const isNew = update.sessionUpdate === "tool_call";
      this.#acted = true;
      if (isNew && this.#message) this.#message.over = true;
      const begins = isNew || update.status === "in_progress" || this.#inFlight.has(update.toolCallId);
      this.#track(update, begins && update.status !== "completed" && update.status !== "failed");
    } else if (update.sessionUpdate === "session_info_update" && this.#dialect.modelFailed?.(update._meta)) {
      // The next message is the failure's text.
      this.#modelFailed = true;
      if (this.#message) this.#message.over = true;
    }
  }

  announced(toolCallId: string): ToolCallUpdate | undefined {
    return this.#inFlight.get(toolCallId);
  }

  /** A call with all that has been said of it, since an update or a request may give no more than its id. */
  described(call: ToolCallUpdate): ToolCallUpdate {
    const given = Object.entries(call).filter(([, value]) => value !== null && value !== undefined);
    return { toolCallId: call.toolCallId, ...this.announced(call.toolCallId), ...Object.fromEntries(given) };
  }

  denied(call: ToolCallUpdate): void {
    this.#denial = "last";
    this.#track(call, false);
  }

  wentOn(): void {
    this.#denial &&= "earlier";
  }

  planned(call: ToolCallUpdate): void {
    const plan = dig(call.rawInput, "plan");
    this.#plan = typeof plan === "string" ? this.#turn.mask(plan) : "";
    this.#track(call, false);
  }

  /** The agent's last message, masked and bounded. */
  answer(): string | null {
    if (this.#modelFailed) return null;
    const text = this.#plan || this.#lastWords();
    return text ? bounded(text, runnerLimits.answerCharsMax) : null;
  }

  /** Undefined for a stop reason that ACP does not have. */
  reasonFor(stopReason: StopReason): ExitReason | undefined {
    const reason = exitReasons.get(stopReason);
    if (reason !== "turn_ended" && reason !== "cancelled") return reason;
    if (this.#modelFailed) return modelFailure(this.#lastWords());
    if (this.#plan !== null) return "turn_ended";
    const cutShort = reason === "cancelled" ? this.#denial !== null : this.#denial === "last";
    return cutShort ? "permission_denied" : reason;
  }

  #said(text: string, id: unknown): void {
    if (text.trim()) this.wentOn();
    if (!this.#message || this.#message.over || (id !== null && id !== this.#message.id)) {
      if (!text.trim()) return;
      this.#message = { id, stream: new MaskedStream(this.#turn.log.mask), text: "", over: false };
    }
    if (this.#message.text.length <= runnerLimits.messageBytesMax)
      this.#message.text += this.#message.stream.push(text);
  }

  #lastWords(): string {
    if (!this.#message) return "";
    this.#message.text += this.#message.stream.release();
    return this.#message.text.trim();
  }

  #track(call: ToolCallUpdate, inFlight: boolean): void {
    if (inFlight) this.#inFlight.set(call.toolCallId, this.described(call));
    else this.#inFlight.delete(call.toolCallId);
    const [oldest = ""] = this.#inFlight.keys();
    if (this.#inFlight.size > runnerLimits.toolCallsInFlightMax) this.#inFlight.delete(oldest);
    this.#turn.usesTool(this.#inFlight.size > 0);
  }
}
