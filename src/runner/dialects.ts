import type { ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { ToolName } from "../tools/definitions.ts";

/** The name under which an agent finds our MCP server. */
export const serverName = "moorline";

const ownTools = Object.keys({
  set_task_monitor: true,
  get_task_context: true,
  complete_run: true,
} satisfies Record<ToolName, true>);

/** What ACP leaves to each agent. */
export interface Dialect {
  /** The modes in which it asks before it acts, of which we choose the first. "always" if it needs none. */
  readonly asksIn: readonly string[] | "always";
  /** A mode in which a second model decides what it may do, even under `allow`, and one that leaves that to us. */
  readonly reviews?: readonly [mode: string, instead: string];
  /** The category of the option that makes it plan, with its values for planning and for working. */
  readonly plans: readonly [category: string, on: string, off: string];
  /** The `_meta` with which to open a session, so that it does ask in those modes. */
  readonly askingMeta?: Readonly<Record<string, unknown>>;
  /** Whether a request is for a tool of ours. It reads only what the agent writes itself, and its model cannot. */
  isOwnTool(asked: ToolCallUpdate, announced: ToolCallUpdate | undefined): boolean;
  /** Whether the `_meta` of a `session_info_update` says that the model has failed the turn. */
  modelFailed?(meta: unknown): boolean;
}

/** What lies at `path` in a value of any shape. */
export function dig(value: unknown, ...path: readonly string[]): unknown {
  return path.reduce((at, key) => (at as Record<string, unknown> | null | undefined)?.[key], value);
}

const isOurs = (server: unknown, tool: unknown) => server === serverName && ownTools.some((own) => own === tool);
const isNamed = (name: unknown, prefix: string) => ownTools.some((own) => name === prefix + own);

const byName = ({ name }: ToolCallUpdate, announced?: ToolCallUpdate) =>
  isNamed(name ?? announced?.name, `mcp__${serverName}__`);

/** Keyed by the name that an agent gives in `initialize`. */
const dialects: Readonly<Record<string, Dialect>> = {
  "@agentclientprotocol/claude-agent-acp": {
    asksIn: ["default", "plan"],
    reviews: ["auto", "default"],
    plans: ["mode", "plan", "default"],
    // Otherwise a model of its own decides about commands while it plans.
    askingMeta: { claudeCode: { options: { settings: { useAutoModeDuringPlan: false } } } },
    isOwnTool: byName,
  },
  "@agentclientprotocol/codex-acp": {
    asksIn: ["read-only"],
    reviews: ["agent", "workspace-write"],
    plans: ["collaboration_mode", "plan", "default"],
    isOwnTool({ rawInput }, announced) {
      const input = rawInput ?? announced?.rawInput;
      return isOurs(dig(input, "server"), dig(input, "tool")) && dig(input, "command") === undefined;
    },
    modelFailed: (meta) => dig(meta, "codex", "threadStatus", "type") === "systemError",
  },
  "gemini-cli": {
    asksIn: ["default", "plan"],
    plans: ["mode", "plan", "default"],
    isOwnTool: ({ _meta }) =>
      isOurs(dig(_meta, "gemini-cli", "mcp", "server_name"), dig(_meta, "gemini-cli", "mcp", "tool_name")),
  },
  OpenCode: {
    // Only because of `askingEnvironment`.
    asksIn: ["build", "plan"],
    plans: ["mode", "plan", "build"],
    // Where its model has chosen the title, as for a web search, the request has an input too.
    isOwnTool: ({ title, kind, rawInput }) =>
      isNamed(title, `${serverName}_`) && kind === "other" && Object.keys(rawInput ?? {}).length === 0,
  },
  // It has no model, and asks wherever its prompt tells it to.
  "moorline-example": { asksIn: "always", plans: ["mode", "plan", "default"], isOwnTool: byName },
  // The test kit's, which asks wherever its script does.
  "moorline-scripted": { asksIn: "always", plans: ["mode", "plan", "default"], isOwnTool: byName },
};

/** An agent that we do not know may or may not ask, and a title of its tool calls proves nothing. */
export const unknownDialect: Dialect = { asksIn: [], plans: ["mode", "plan", "default"], isOwnTool: byName };

export function dialectOf(name: unknown): Dialect {
  return (typeof name === "string" && Object.hasOwn(dialects, name) && dialects[name]) || unknownDialect;
}

/**
 * OpenCode takes its rules only as it starts, before it has said who it is, so every agent gets these. The last rule
 * that matches wins, and keys that no configuration has come last. `*_*` matches the tools of MCP servers. A subagent's
 * requests never reach the client, so it gets none.
 */
const openCodeRules = { "edit*": "ask", "bash*": "ask", "web*": "ask", "*_*": "ask", "task*": "deny" };

/** What to add to an agent's variables so that it asks. Rules that `env` has for anything else are kept. */
export function askingEnvironment(env: Readonly<Record<string, string>>): Record<string, string> {
  let own: object = {};
  try {
    const parsed: unknown = JSON.parse(env.OPENCODE_PERMISSION ?? "{}");
    if (parsed instanceof Object) own = parsed;
  } catch {
    // OpenCode would skip it too.
  }
  const kept = Object.entries(own).filter(([key]) => !Object.hasOwn(openCodeRules, key));
  return { OPENCODE_PERMISSION: JSON.stringify({ ...Object.fromEntries(kept), ...openCodeRules }) };
}
