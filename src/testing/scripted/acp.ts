import { randomUUID } from "node:crypto";
import type { Socket } from "node:net";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import { type AgentScript, callerOf, type Ending, listTools, type ScriptedAgent } from "./script.ts";
import type { Part } from "./stage.ts";

/** The errors with which real agents tell these. */
const failures: Record<NonNullable<Ending["fail"]>, () => acp.RequestError> = {
  login_required: () => acp.RequestError.authRequired(),
  rate_limited: () => new acp.RequestError(429, "Too many requests"),
  model_error: () => new acp.RequestError(500, "The model failed"),
  agent_error: () => new acp.RequestError(-32603, "The script failed"),
};

const options: acp.PermissionOption[] = [
  { optionId: "allow", name: "Allow", kind: "allow_once" },
  { optionId: "deny", name: "Deny", kind: "reject_once" },
];

/** Plays an ACP agent on `socket`. It has every session, and whatever model and mode the run wants. */
export function playAgent(socket: Socket, { env, acp: wants }: Part, script: AgentScript): void {
  const modes = {
    currentModeId: "default",
    availableModes: [...new Set(["default", "plan", wants?.mode ?? "default"])].map((id) => ({ id, name: id })),
  };
  const models = { availableModels: wants?.model ? [{ modelId: wants.model, name: wants.model }] : [] };
  const open = () => listTools(env).then(() => ({ modes, models }));
  let turn = new AbortController();
  socket.on("close", () => turn.abort());

  function agentFor({ sessionId, prompt }: acp.PromptRequest, client: acp.AgentContext): ScriptedAgent {
    const { signal } = turn;
    return {
      prompt: prompt.map((block) => (block.type === "text" ? block.text : "")).join("\n"),
      env,
      signal,
      call: callerOf(env, signal),
      say: (text) =>
        client.notify("session/update", {
          sessionId,
          update: { sessionUpdate: "agent_message_chunk", messageId: randomUUID(), content: { type: "text", text } },
        }),
      async ask({ title, tool: kind = "edit", input: rawInput }) {
        const toolCall: acp.ToolCallUpdate = { toolCallId: randomUUID(), title, kind, rawInput };
        const { outcome } = await client.request("session/request_permission", { sessionId, toolCall, options });
        return outcome.outcome === "selected" && outcome.optionId === "allow";
      },
    };
  }

  async function play(agent: ScriptedAgent): Promise<acp.PromptResponse> {
    let ending: Ending | void;
    try {
      ending = await script(agent);
    } catch (error) {
      if (agent.signal.aborted) return { stopReason: "cancelled" };
      // Said apart from the error, whose words the runner would search for a cause.
      await agent.say(String(error));
      throw failures.agent_error();
    }
    const { answer, usage, fail }: Ending = ending ?? {};
    if (answer !== undefined) await agent.say(answer);
    if (fail) throw failures[fail]();
    return {
      stopReason: agent.signal.aborted ? "cancelled" : "end_turn",
      ...(usage && { usage: { ...usage, totalTokens: usage.inputTokens + usage.outputTokens } }),
    };
  }

  acp
    .agent({ name: "moorline-scripted" })
    .onRequest("initialize", () => ({
      protocolVersion: acp.PROTOCOL_VERSION,
      agentInfo: { name: "moorline-scripted", version: "1" },
      agentCapabilities: { loadSession: true, mcpCapabilities: { http: true } },
    }))
    .onRequest("session/new", async () => ({ sessionId: randomUUID(), ...(await open()) }))
    .onRequest("session/load", open)
    .onRequest("session/set_mode", () => ({}))
    .onRequest(
      "session/set_model",
      (params: unknown) => params,
      () => ({}),
    )
    .onRequest("session/prompt", ({ params, client }) => {
      turn = new AbortController();
      return play(agentFor(params, client));
    })
    .onNotification("session/cancel", () => turn.abort())
    .connect(acp.ndJsonStream(Writable.toWeb(socket), Readable.toWeb(socket)));
}
