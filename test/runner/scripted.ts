import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Runner } from "../../src/machines/run/runner.ts";
import { runners } from "../../src/runner/client/index.ts";
import type { Turn } from "../../src/runner/runners.ts";
import { identity, type Rig, signal } from "./rig.ts";

/** What the four shipping agents call themselves. */
export const names = {
  claude: "@agentclientprotocol/claude-agent-acp",
  codex: "@agentclientprotocol/codex-acp",
  gemini: "gemini-cli",
  opencode: "OpenCode",
  stranger: "stranger",
} as const;

/** One step of a reply. `ask` sends all its requests at once, and waits for their answers unless it is to withdraw them. */
export interface Step {
  readonly update?: object;
  readonly ask?: readonly ({ readonly toolCallId: string } & Record<string, unknown>)[];
  readonly withdrawAt?: string;
  readonly waitFor?: string;
  readonly workMs?: number;
  readonly error?: object;
  readonly result?: object;
}

export interface Script {
  readonly as?: keyof typeof names;
  readonly about?: object;
  /** For each method, the replies to its first call, its second, and so on. */
  readonly replies?: Readonly<Record<string, readonly (readonly Step[])[]>>;
  readonly prompt?: readonly Step[];
}

interface Heard {
  readonly id: string;
  readonly method?: string;
  readonly params?: Record<string, unknown>;
  readonly result?: { readonly outcome: { readonly optionId?: string } };
}

export const says = (text: string, messageId?: string): Step => ({
  update: { sessionUpdate: "agent_message_chunk", content: { type: "text", text }, messageId },
});
export const calls = (toolCallId: string, rest: object = {}): Step => ({
  update: { sessionUpdate: "tool_call", toolCallId, title: toolCallId, ...rest },
});
export const finishes = (toolCallId: string, status = "completed"): Step => ({
  update: { sessionUpdate: "tool_call_update", toolCallId, status },
});

export function scripted(rig: Rig, script: Script, acp: Partial<Turn["acp"]> = {}, change: Partial<Turn> = {}): Turn {
  const about = { agentInfo: { name: names[script.as ?? "stranger"], version: "1" }, ...script.about };
  const replies = { "session/prompt": [script.prompt ?? []], ...script.replies };
  writeFileSync(join(rig.cwd, "script.json"), JSON.stringify({ about, replies }));
  return rig.prompt("the prompt", acp, change, [process.execPath, join(import.meta.dirname, "scripted-agent.mjs")]);
}

export function heard(rig: Rig): Heard[] {
  const lines = readFileSync(join(rig.cwd, "heard.jsonl"), "utf8").trim().split("\n");
  return lines.map((line) => JSON.parse(line));
}

/** The option that each request for permission was answered with. */
export function decisions(rig: Rig): Record<string, string> {
  const answers = heard(rig).filter(({ result }) => result);
  return Object.fromEntries(answers.map(({ id, result }) => [id, result?.outcome.optionId ?? "cancelled"]));
}

/** The runner's requests after `initialize`, each with the value that matters. */
export function requests(rig: Rig): string[] {
  return heard(rig).flatMap(({ method, params = {} }) => {
    if (!method || method === "initialize") return [];
    const { configId, value, modeId, modelId, methodId, prompt } = params;
    const parts = [method, configId, value, modeId, modelId, methodId, (prompt as { text: string }[])?.[0]?.text];
    return parts.filter((part) => typeof part === "string").join(" ");
  });
}

/** Hands run `a`'s warm agent to run `b`, and sees that through. */
export async function nextRun(rig: Rig, runner: Runner, acp: Partial<Turn["acp"]> = {}): ReturnType<Rig["ended"]> {
  const next = identity("b", 2);
  const agreement = await runners.attach(runner, identity("a"), next, signal);
  await runners.activate(runner, agreement, signal);
  await runners.confirm(runner, agreement, signal);
  await runners.begin(
    runner,
    rig.prompt("the prompt", { session: agreement.session, ...acp }, { identity: next }),
    signal,
  );
  return rig.ended(runner, "b");
}
