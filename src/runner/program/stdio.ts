import { once } from "node:events";
import type { Readable, Writable } from "node:stream";
import { excessInMessage } from "../../json.ts";
import { runnerLimits } from "../../limits.ts";
import { orNull } from "../../process/errors.ts";
import { type Message, revisionOf } from "./mcp.ts";

const { toolCallBytesMax, excerptCharsMax, stdioRequestsMax } = runnerLimits;

interface Reply {
  readonly id?: Message["id"];
  readonly result?: { readonly protocolVersion?: string };
}

/** Where a runner's relay listens, and the token that it wants. */
export interface RelayAddress {
  readonly url: string;
  readonly token: string;
}

/** MCP's way to put any text in a header. */
function headerValue(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `=?base64?${Buffer.from(text).toString("base64")}?=`;
}

/** Over HTTP, a request that names its own revision must repeat that, its method and its tool in headers. */
function headersFor(message: Message, agreed: string | null): Record<string, string> {
  const revision = revisionOf(message);
  if (revision === null) return agreed === null ? {} : { "mcp-protocol-version": agreed };
  const name = message.params?.name;
  return {
    "mcp-protocol-version": revision,
    "mcp-method": typeof message.method === "string" ? message.method : "",
    ...(typeof name === "string" && { "mcp-name": headerValue(name) }),
  };
}

async function post({ url, token }: RelayAddress, mcpHeaders: Record<string, string>, body: string): Promise<Reply[]> {
  const headers = {
    authorization: `Bearer ${token}`,
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
    ...mcpHeaders,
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
function refusal(line: string, code: number, why: string): Reply {
  const [, id = "null"] =
    /^\s*\{[^{[]*?"id"\s*:\s*(0|[1-9]\d*|"[\w .:-]*")\s*,/.exec(line.slice(0, excerptCharsMax)) ??
    /"id"\s*:\s*(0|[1-9]\d*|"[\w .:-]*")[^{}[\]]*\}\s*$/.exec(line.slice(-excerptCharsMax)) ??
    [];
  return failure(JSON.parse(id) as Message["id"], code, `The message ${why}.`);
}

/** An MCP server on a pair of streams, which passes every message to the relay. It serves until its input ends. */
export async function serveStdio(input: Readable, output: Writable, relay: RelayAddress): Promise<void> {
  const send = (reply: Reply): void => void output.write(`${JSON.stringify(reply)}\n`);
  /** The revision that `initialize` settled on. */
  let agreed: string | null = null;

  async function forward(line: string): Promise<void> {
    const excess = excessInMessage(line);
    if (excess !== null) return send(refusal(line, -32600, excess));
    const message = orNull(() => JSON.parse(line) as Message | null);
    if (message === null) return send(refusal(line, -32700, "is not JSON-RPC"));
    const { id, method } = message;
    const replies = await post(relay, headersFor(message, agreed), line).catch((error: unknown): Reply[] => [
      failure(id, -32000, `The tools cannot be reached: ${String(error)}`),
    ]);
    if (id === undefined || method === undefined) return;
    for (const reply of replies) {
      if (method === "initialize") agreed = reply.result?.protocolVersion ?? agreed;
      // A refusal over HTTP has no id, and a stdio client would wait for ever without one.
      send(reply.id === null ? { ...reply, id } : reply);
    }
  }

  const pending = new Set<Promise<unknown>>();
  let line = "";
  let bytes = 0;
  for await (const chunk of input.setEncoding("utf8") as AsyncIterable<string>) {
    for (const part of chunk.split(/(?<=\n)/)) {
      line += part;
      bytes += Buffer.byteLength(part);
      const isTooLong = bytes > toolCallBytesMax;
      // Only its ends are kept, for its id.
      if (isTooLong) line = line.slice(0, excerptCharsMax) + line.slice(-excerptCharsMax);
      if (!part.endsWith("\n")) continue;
      if (isTooLong) send(refusal(line, -32600, `is longer than ${toolCallBytesMax} bytes`));
      else if (line.trim()) {
        const forwarded: Promise<unknown> = forward(line).then(() => pending.delete(forwarded));
        pending.add(forwarded);
      }
      line = "";
      bytes = 0;
      // A client that asks faster than it reads is made to wait.
      if (pending.size >= stdioRequestsMax) await Promise.race(pending);
      if (output.writableNeedDrain) await once(output, "drain");
    }
  }
}
