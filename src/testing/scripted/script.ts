import type { ToolName } from "../../tools/definitions.ts";

/** What a script knows and can do, in one run. */
export interface ScriptedAgent {
  /** What the agent was sent for this turn, with a wake's notes and signals. It is empty for a plain command. */
  readonly prompt: string;
  /** The variables that the run's process was started with, its secrets among them. */
  readonly env: Readonly<Record<string, string>>;
  /** Aborted when the run is cancelled or its process is ended. */
  readonly signal: AbortSignal;
  /** Says one message, or prints one line. */
  readonly say: (text: string) => Promise<void>;
  /** Calls one of Moorline's tools. A refusal rejects, with what a model would read. */
  readonly call: (tool: ToolName, input?: object) => Promise<Readonly<Record<string, unknown>>>;
  /** Asks for permission, and resolves with whether it was given. The default `tool` is `edit`. */
  readonly ask: (request: {
    readonly title: string;
    readonly tool?: "read" | "search" | "edit" | "delete" | "move" | "execute" | "fetch" | "other";
    readonly input?: unknown;
  }) => Promise<boolean>;
}

/** How a script's turn ends. A plain command prints the answer, and exits with 1 for any failure. */
export interface Ending {
  readonly answer?: string;
  readonly usage?: { readonly inputTokens: number; readonly outputTokens: number };
  readonly fail?: "login_required" | "rate_limited" | "model_error" | "agent_error";
}

/** Plays an agent, once for each run. If it throws, the run fails as `agent_error`, and its log has the error. */
export type AgentScript = (agent: ScriptedAgent) => Promise<Ending | void> | Ending | void;

/** Calls tools through the runner's relay, as a real agent would. */
export function callerOf(env: ScriptedAgent["env"], signal: AbortSignal): ScriptedAgent["call"] {
  return async (name, input = {}) => {
    if (env.MOORLINE_MCP_URL === undefined) throw new Error("The run has no tools, since toolsUrl gave no address.");
    const response = await fetch(env.MOORLINE_MCP_URL, {
      method: "POST",
      signal,
      headers: headersOf(env),
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } }),
    });
    const { result, error } = (await response.json()) as {
      readonly result?: { content: { text: string }[]; structuredContent?: Record<string, unknown> };
      readonly error?: { message: string };
    };
    if (result?.structuredContent) return result.structuredContent;
    throw new Error(result?.content[0]?.text ?? error?.message);
  };
}

/** Lists the tools, as a real agent does when it opens a session. */
export async function listTools(env: ScriptedAgent["env"]): Promise<void> {
  if (env.MOORLINE_MCP_URL === undefined) return;
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" });
  await (await fetch(env.MOORLINE_MCP_URL, { method: "POST", headers: headersOf(env), body })).text();
}

const headersOf = (env: ScriptedAgent["env"]) => ({
  authorization: `Bearer ${env.MOORLINE_MCP_TOKEN}`,
  accept: "application/json, text/event-stream",
  "content-type": "application/json",
});
