import { once } from "node:events";
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { runnerLimits } from "../../limits.ts";
import { hasCode } from "../../process/errors.ts";
import type { Turn } from "../runners.ts";
import { newToken, sameToken } from "../state/credential.ts";
import { readAll } from "../state/protocol.ts";
import type { ActiveTurn } from "./turn.ts";

/** Where an agent finds its tools, for as long as its runner lives. */
export interface Relay {
  readonly url: string;
  readonly token: string;
  readonly env: Readonly<Record<string, string>>;
}

/** Serves MCP on loopback by passing each request to whichever node has the current turn. */
export async function openRelay(currentTurn: () => ActiveTurn | null): Promise<Relay> {
  const token = newToken();
  // An `import` of node:http would also load its WebSocket client.
  const server = process.getBuiltinModule("node:http").createServer((request, response) => {
    if (!sameToken(request.headers.authorization ?? "", `Bearer ${token}`)) {
      return refuse(response, 401, "The token is wrong.");
    }
    if (request.method !== "POST") return refuse(response.setHeader("allow", "POST"), 405, "Use POST.");
    relay(request, response, currentTurn()).catch((error: unknown) => {
      if (response.headersSent) response.destroy();
      else if (error instanceof RangeError) refuse(response, 413, error.message);
      else refuse(response, 502, "The supervisor did not answer. Try again, with the same idempotency key.");
    });
  });
  server.maxConnections = runnerLimits.connectionsMax;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`;
  return { url, token, env: { MOORLINE_MCP_URL: url, MOORLINE_MCP_TOKEN: token } };
}

/** A request belongs to the turn in which it arrived, and never borrows the rights of a later one. */
async function relay(request: IncomingMessage, response: ServerResponse, turn: ActiveTurn | null): Promise<void> {
  const body = await readAll(request, runnerLimits.toolCallBytesMax);
  const giveUpAt = performance.now() + runnerLimits.nodeRestartMs;
  while (!response.destroyed) {
    const tools = turn?.tools;
    if (!tools) return refuse(response, 403, "No run is in progress, so there are no tools.");
    try {
      const answer = await post(tools, mcpHeaders(request.headers), body);
      return await pipeline(answer, response.writeHead(answer.statusCode ?? 502, mcpHeaders(answer.headers)));
    } catch (error) {
      // Only a request that no node received is sent again.
      if (!hasCode(error, "ECONNREFUSED") || performance.now() > giveUpAt) throw error;
      await sleep(runnerLimits.toolRetryMs);
    }
  }
}

function post(tools: NonNullable<Turn["tools"]>, headers: IncomingHttpHeaders, body: Buffer): Promise<IncomingMessage> {
  const { request } = tools.url.startsWith("https:")
    ? process.getBuiltinModule("node:https")
    : process.getBuiltinModule("node:http");
  const options = {
    method: "POST",
    headers: { ...headers, authorization: `Bearer ${tools.token}` },
    // A kept connection could lead to a node that has since died.
    agent: false,
    signal: AbortSignal.timeout(runnerLimits.toolCallMs),
  };
  return new Promise((resolve, reject) => request(tools.url, options, resolve).on("error", reject).end(body));
}

function mcpHeaders(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => /^(accept|content-type|mcp-.+)$/.test(name)));
}

function refuse(response: ServerResponse, status: number, message: string): void {
  response
    .writeHead(status, { "content-type": "application/json", connection: "close" })
    .end(JSON.stringify({ jsonrpc: "2.0", id: null, error: { code: -32000, message } }));
}
