import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import type { AgentContext, McpServer, ToolCallUpdate, ToolKind } from "@agentclientprotocol/sdk";

/** A conversation with the example agent. Its turns are kept on disk, each from the moment that it starts. */
export interface Session {
  readonly id: string;
  readonly cwd: string;
  readonly mcpServers: readonly McpServer[];
  readonly turns: { readonly prompt: string; readonly pid: number }[];
}

interface Context {
  readonly session: Session;
  readonly client: AgentContext;
  readonly signal: AbortSignal;
}

/** Carries out the rest of a line, and returns what to say about it. */
type Command = (rest: string, context: Context) => string | Promise<string>;

const wakeOpening = /^(You asked to be woken\.|A signal came for your task)/m;
const onWake = "on-wake ";
let listed: Promise<unknown> | undefined;

const commands: Readonly<Record<string, Command>> = {
  say: (text) => text,
  pid: () => `pid ${process.pid}`,
  history: (_, { session }) => session.turns.map(({ prompt }, i) => `turn ${i + 1}: ${firstLine(prompt)}`).join("\n"),
  async write(rest, { session }) {
    const [file, text] = firstWord(rest);
    await writeFile(resolve(session.cwd, file), `${text}\n`);
    return `wrote ${file}`;
  },
  async "wait-for"(file, { session, signal }) {
    while (!existsSync(resolve(session.cwd, file))) await sleep(20, undefined, { signal });
    return `found ${file}`;
  },
  async sh(script, context) {
    const { session, signal } = context;
    const child = spawn("sh", ["-ec", script], { cwd: session.cwd, signal, stdio: ["ignore", "pipe", "inherit"] });
    const relay = async () => {
      for await (const line of createInterface({ input: child.stdout })) await say(line, context);
    };
    await Promise.all([once(child, "close"), relay()]);
    return `exit ${child.exitCode ?? child.signalCode}`;
  },
  async edit(rest, context) {
    const [file, text] = firstWord(rest);
    const path = resolve(context.session.cwd, file);
    const oldText = existsSync(path) ? await readFile(path, "utf8") : null;
    const content = [{ type: "diff", path, oldText, newText: `${text}\n` } as const];
    const answer = await ask({ title: `Edit ${file}`, kind: "edit", rawInput: { file, text }, content }, context);
    if (answer !== "allowed") return `may not edit ${file}`;
    await writeFile(path, `${text}\n`);
    return `edited ${file}`;
  },
  "ask-permission": async (kind, context) =>
    `permission ${await ask({ title: "An example", kind: (kind || "edit") as ToolKind }, context)}`,
  async tool(rest, context) {
    const [name, json] = firstWord(rest);
    const dated = json.replace(/\{\{now\+(\d+)\}\}/g, (_, ms) => new Date(Date.now() + Number(ms)).toISOString());
    return `${name}: ${await callTool(name, JSON.parse(dated || "{}"), context)}`;
  },
};

/**
 * Obeys a prompt line by line. Lines that start with `on-wake` are skipped, unless the prompt ends with a wake: then
 * the agent repeats the wake, and obeys only those, from the session's first prompt. Returns all that it said.
 */
export async function obey(prompt: string, context: Context): Promise<string> {
  const said: string[] = [];
  const wakeAt = prompt.search(wakeOpening);
  const woken = wakeAt >= 0;
  const lines = (woken ? (context.session.turns[0]?.prompt ?? "") : prompt).split("\n").map((line) => line.trim());
  // As a real agent does. One that has no tools goes on without.
  listed ??= askServer("tools/list", {}, context).catch(() => {});
  await listed;
  if (woken) said.push(await say(prompt.slice(wakeAt), context));
  for (const line of lines.filter((each) => each && each.startsWith(onWake) === woken)) {
    context.signal.throwIfAborted();
    const [name, rest] = firstWord(woken ? line.slice(onWake.length) : line);
    const command = Object.hasOwn(commands, name) ? commands[name] : undefined;
    said.push(await say(command ? await command(rest, context) : `I have no command for: ${line}`, context));
  }
  return said.join("\n");
}

async function ask(call: Omit<ToolCallUpdate, "toolCallId">, { session, client }: Context): Promise<string> {
  const { outcome } = await client.request("session/request_permission", {
    sessionId: session.id,
    toolCall: { toolCallId: randomUUID(), ...call },
    options: [
      { optionId: "allowed", name: "Allow", kind: "allow_once" },
      { optionId: "denied", name: "Deny", kind: "reject_once" },
    ],
  });
  return outcome.outcome === "selected" ? outcome.optionId : "cancelled";
}

async function say(text: string, { session, client }: Context): Promise<string> {
  await client.notify("session/update", {
    sessionId: session.id,
    update: { sessionUpdate: "agent_message_chunk", content: { type: "text", text: `${text}\n` } },
  });
  return text;
}

/** Moorline's MCP server is stateless, so one request is a whole conversation with it. */
async function askServer(method: string, params: object, { session, signal }: Context): Promise<string> {
  const server = session.mcpServers.find((each) => "url" in each);
  if (!server) throw new Error("This session has no MCP server.");
  const response = await fetch(server.url, {
    method: "POST",
    signal,
    headers: {
      ...Object.fromEntries(server.headers.map((header) => [header.name, header.value])),
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
      "mcp-protocol-version": "2025-06-18",
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
  });
  return response.text();
}

async function callTool(name: string, input: unknown, context: Context): Promise<string> {
  const body = await askServer("tools/call", { name, arguments: input }, context);
  const { result, error } = JSON.parse(body.match(/^data: *(\{.*)$/m)?.[1] ?? body) as {
    result?: { content: { text?: string }[]; isError?: boolean };
    error?: { message: string };
  };
  const text = result?.content.map((part) => part.text).join("\n") ?? error?.message ?? body;
  return result && !result.isError ? text : `refused: ${text}`;
}

function firstWord(text: string): [word: string, rest: string] {
  const [word = ""] = text.split(" ", 1);
  return [word, text.slice(word.length + 1)];
}

function firstLine(text: string): string {
  return text.split("\n", 1).join();
}
