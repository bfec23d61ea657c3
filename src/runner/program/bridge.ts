// An MCP server on stdio that passes every message to the runner's relay, for agents that cannot use HTTP.
import { createInterface } from "node:readline";

const { MOORLINE_MCP_URL: url = "", MOORLINE_MCP_TOKEN: token = "" } = process.env;
const headers: Record<string, string> = {
  authorization: `Bearer ${token}`,
  accept: "application/json, text/event-stream",
  "content-type": "application/json",
};

interface Message {
  readonly id?: string | number | null;
  readonly method?: string;
  readonly result?: { readonly protocolVersion?: string };
}

async function post(body: string): Promise<Message[]> {
  const response = await fetch(url, { method: "POST", headers, body });
  const text = await response.text();
  const parts = response.headers.get("content-type")?.startsWith("text/event-stream")
    ? text.split(/\r?\n\r?\n/).map((event) => event.match(/(?<=^data:).*/gm)?.join("\n") ?? "")
    : [text];
  const messages = parts.filter((part) => part.trim()).map((part) => JSON.parse(part) as Message);
  if (!response.ok && !messages.some((message) => "jsonrpc" in message)) throw new Error(`HTTP ${response.status}`);
  return messages;
}

async function forward(line: string): Promise<void> {
  const { id, method } = JSON.parse(line) as Message;
  const answers = await post(line).catch((error: unknown): object[] => [
    { jsonrpc: "2.0", id, error: { code: -32000, message: `The tools cannot be reached: ${String(error)}` } },
  ]);
  if (id === undefined || method === undefined) return;
  for (const answer of answers as Message[]) {
    if (method === "initialize" && answer.result?.protocolVersion) {
      headers["mcp-protocol-version"] = answer.result.protocolVersion;
    }
    // A refusal over HTTP has no id, and a stdio client would wait for ever without one.
    console.log(JSON.stringify(answer.id === null ? { ...answer, id } : answer));
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  if (line.trim()) forward(line).catch((error: unknown) => console.error(String(error)));
}
