// An MCP server on stdio that passes every message to the runner's relay, for agents that cannot use HTTP.
import { excessInMessage } from "../../json.ts";
import { runnerLimits } from "../../limits.ts";
import { type Message, revisionOf } from "./mcp.ts";

const { MOORLINE_MCP_URL: url = "", MOORLINE_MCP_TOKEN: token = "" } = process.env;
const { toolCallBytesMax, excerptCharsMax } = runnerLimits;

interface Reply {
  readonly id?: Message["id"];
  readonly result?: { readonly protocolVersion?: string };
}

/** What `initialize` agreed on. */
let agreed: string | null = null;

/** MCP's way to put any text in a header. */
function headerValue(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `=?base64?${Buffer.from(text).toString("base64")}?=`;
}

/** Over HTTP, a request that names its own revision must repeat that, its method and its tool in headers. */
function headersFor(message: Message): Record<string, string> {
  const revision = revisionOf(message);
  if (revision === null) return agreed === null ? {} : { "mcp-protocol-version": agreed };
  const name = message.params?.name;
  return {
    "mcp-protocol-version": revision,
    "mcp-method": String(message.method),
    ...(typeof name === "string" && { "mcp-name": headerValue(name) }),
  };
}

async function post(message: Message, body: string): Promise<Reply[]> {
  const headers = {
    authorization: `Bearer ${token}`,
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
    ...headersFor(message),
  };
  const response = await fetch(url, { method: "POST", headers, body });
  const text = await response.text();
  const parts = response.headers.get("content-type")?.startsWith("text/event-stream")
    ? text.split(/\r?\n\r?\n/).map((event) => event.match(/(?<=^data:).*/gm)?.join("\n") ?? "")
    : [text];
  const replies = parts.filter((part) => part.trim()).map((part) => JSON.parse(part) as Reply);
  if (!response.ok && !replies.some((reply) => "jsonrpc" in reply)) throw new Error(`HTTP ${response.status}`);
  return replies;
}

const failure = (id: Message["id"], code: number, message: string) => ({
  jsonrpc: "2.0",
  id,
  error: { code, message },
});

/** Refuses a line without parsing it. Its id is found if it comes before or after all that is nested. */
function refuse(line: string, code: number, why: string): void {
  const [, id = "null"] =
    /^\s*\{[^{[]*?"id"\s*:\s*(0|[1-9]\d*|"[\w .:-]*")\s*,/.exec(line.slice(0, excerptCharsMax)) ??
    /"id"\s*:\s*(0|[1-9]\d*|"[\w .:-]*")[^{}[\]]*\}\s*$/.exec(line.slice(-excerptCharsMax)) ??
    [];
  console.log(JSON.stringify(failure(JSON.parse(id) as Message["id"], code, `The message ${why}.`)));
}

async function forward(line: string): Promise<void> {
  const excess = excessInMessage(line);
  if (excess !== null) return refuse(line, -32600, excess);
  let message: Message;
  try {
    message = (JSON.parse(line) as Message | null) ?? {};
  } catch {
    return refuse(line, -32700, "is not JSON");
  }
  const { id, method } = message;
  const replies = await post(message, line).catch((error: unknown): Reply[] => [
    failure(id, -32000, `The tools cannot be reached: ${String(error)}`),
  ]);
  if (id === undefined || method === undefined) return;
  for (const reply of replies) {
    if (method === "initialize") agreed = reply.result?.protocolVersion ?? agreed;
    // A refusal over HTTP has no id, and a stdio client would wait for ever without one.
    console.log(JSON.stringify(reply.id === null ? { ...reply, id } : reply));
  }
}

let line = "";
let bytes = 0;
for await (const chunk of process.stdin.setEncoding("utf8") as AsyncIterable<string>) {
  for (const part of chunk.split(/(?<=\n)/)) {
    line += part;
    bytes += Buffer.byteLength(part);
    const isTooLong = bytes > toolCallBytesMax;
    // Only its ends are kept, for its id.
    if (isTooLong) line = line.slice(0, excerptCharsMax) + line.slice(-excerptCharsMax);
    if (!part.endsWith("\n")) continue;
    if (isTooLong) refuse(line, -32600, `is longer than ${toolCallBytesMax} bytes`);
    else if (line.trim()) forward(line).catch((error: unknown) => console.error(String(error)));
    line = "";
    bytes = 0;
  }
}
