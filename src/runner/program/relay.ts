import { once } from "node:events";
import {
  createServer,
  request as httpRequest,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type ServerResponse,
} from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { excessInMessage } from "../../json.ts";
import { runnerLimits } from "../../limits.ts";
import { hasCode, orNull } from "../../process/errors.ts";
import type { Turn } from "../runners.ts";
import { newToken, sameToken } from "../state/credential.ts";
import { mcpHeaders, porterPath, readAll } from "../state/protocol.ts";
import { type Answer, answerAlone, type Message } from "./mcp.ts";
import { programFile } from "./own.ts";
import type { ActiveTurn } from "./turn.ts";

/** Where an agent finds its tools, for as long as its runner lives. */
export interface Relay {
  readonly url: string;
  readonly token: string;
  readonly env: Readonly<Record<string, string>>;
  /** The program that serves the same tools on stdio, where the agent runs. */
  readonly stdio: { readonly command: string; readonly args: string[] };
  /** Tells the log if the agent has neither listed nor called a tool since it started. */
  noteIfUnlisted(turn: ActiveTurn): void;
}

/** Serves MCP on loopback. A call goes to whichever node has the current turn, and the rest needs no node. */
export async function openRelay(currentTurn: () => ActiveTurn | null): Promise<Relay> {
  const token = newToken();
  // An agent is handed over only to a run with the same tools, so this holds between turns too.
  const offer = currentTurn()?.tools?.offer;
  const script = currentTurn()?.launch.env.MOORLINE_MCP_SCRIPT;
  let isListed = false;

  async function serve(request: IncomingMessage, response: ServerResponse, turn: ActiveTurn | null): Promise<void> {
    const body = await readAll(request, runnerLimits.toolCallBytesMax);
    const text = String(body);
    const excess = excessInMessage(text);
    if (excess !== null) throw new RangeError(`The message ${excess}.`);
    const message = orNull(() => JSON.parse(text) as Message | null) ?? {};
    isListed ||= message.method === "tools/list" || message.method === "tools/call";
    const answer = offer && answerAlone(message, offer);
    return answer ? send(response, answer) : relay(request, body, response, turn);
  }

  const server = createServer((request, response) => {
    if (!sameToken(request.headers.authorization ?? "", `Bearer ${token}`)) {
      return refuse(response, 401, "The token is wrong.");
    }
    if (request.method !== "POST") return refuse(response.setHeader("allow", "POST"), 405, "Use POST.");
    serve(request, response, currentTurn()).catch((error: unknown) => {
      if (response.headersSent) response.destroy();
      else if (error instanceof RangeError) refuse(response, 413, error.message);
      else refuse(response, 502, "The supervisor did not answer. Try again, with the same idempotency key.");
    });
  });
  server.maxConnections = runnerLimits.connectionsMax;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`;
  return {
    url,
    token,
    env: { MOORLINE_MCP_URL: url, MOORLINE_MCP_TOKEN: token },
    stdio: script
      ? { command: "/bin/sh", args: [script] }
      : { command: process.execPath, args: [programFile, "bridge"] },
    noteIfUnlisted({ log }) {
      if (!isListed)
        log.note("The agent never listed Moorline's tools, so it could not set a monitor or give a verdict.");
    },
  };
}

/** A request belongs to the turn in which it arrived, and never borrows the rights of a later one. */
async function relay(
  request: IncomingMessage,
  body: Buffer,
  response: ServerResponse,
  turn: ActiveTurn | null,
): Promise<void> {
  const giveUpAt = performance.now() + runnerLimits.nodeRestartMs;
  while (!response.destroyed) {
    const tools = turn?.tools;
    if (!tools) return refuse(response, 403, "No run is in progress, so there are no tools.");
    const answer = await post(tools, mcpHeaders(request.headers), body);
    if (answer) return pipeline(answer, response.writeHead(answer.statusCode ?? 502, mcpHeaders(answer.headers)));
    if (performance.now() > giveUpAt) throw new Error("No node took the request.");
    await sleep(runnerLimits.toolRetryMs);
  }
}

/** Null when no node received the request, which alone makes it safe to send again. */
async function post(
  tools: NonNullable<Turn["tools"]>,
  headers: IncomingHttpHeaders,
  body: Buffer,
): Promise<IncomingMessage | null> {
  const request = tools.url.startsWith("https:") ? (await import("node:https")).request : httpRequest;
  const options = {
    method: "POST",
    headers: { ...headers, authorization: `Bearer ${tools.token}` },
    // A kept connection could lead to a node that has since died.
    agent: false,
    signal: AbortSignal.timeout(runnerLimits.toolCallMs),
  };
  const isPorter = tools.url.endsWith(porterPath);
  let mayBeTaken = !isPorter;
  return new Promise((resolve, reject) =>
    request(tools.url, options, resolve)
      .on("information", () => (mayBeTaken = true))
      .on("error", (error) => (mayBeTaken && !hasCode(error, "ECONNREFUSED") ? reject(error) : resolve(null)))
      .end(body),
  );
}

function refuse(response: ServerResponse, status: number, message: string): void {
  const body = { jsonrpc: "2.0", id: null, error: { code: -32000, message } };
  send(response.setHeader("connection", "close"), { status, body });
}

function send(response: ServerResponse, { status, body }: Answer): void {
  response.statusCode = status;
  if (body) response.setHeader("content-type", "application/json");
  response.end(body && JSON.stringify(body));
}
