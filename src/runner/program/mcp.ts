// The part of MCP that needs no node. The SDK would do it too, but every runner would then carry it in memory.
import { version } from "../../http/version.ts";
import type { Offer } from "../../tools/offer.ts";

/** A JSON-RPC message from an MCP client, as far as we read it. */
export interface Message {
  readonly id?: string | number | null;
  readonly method?: unknown;
  readonly params?: {
    readonly name?: unknown;
    readonly protocolVersion?: unknown;
    readonly _meta?: Readonly<Record<string, unknown>> | null;
  } | null;
}

/** An HTTP answer. A notification's has no body. */
export interface Answer {
  readonly status: number;
  readonly body?: object;
}

/** These begin with `initialize`, newest first. */
const handshakeRevisions: readonly unknown[] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", "2024-10-07"];
/** These have no handshake: each request names its revision. */
const statelessRevisions: readonly string[] = ["2026-07-28"];

const serverInfo = { name: "moorline", version };
const capabilities = { tools: {} };

/** The revision that a request names for itself, as those since 2026-07-28 do. */
export function revisionOf({ params }: Message): string | null {
  const revision = params?._meta?.["io.modelcontextprotocol/protocolVersion"];
  return typeof revision === "string" ? revision : null;
}

/** Answers all but a tool's call, and a message that is too odd to judge. Those are left to a node, with null. */
export function answerAlone(message: Message, { instructions, tools }: Offer): Answer | null {
  const { id, method, params } = message;
  if (typeof method !== "string" || method === "tools/call") return null;
  if (id === undefined) return { status: 202 };
  const reply = (status: number, outcome: object): Answer => ({ status, body: { jsonrpc: "2.0", id, ...outcome } });
  const unknownMethod = { error: { code: -32601, message: "Method not found" } };

  const requested = revisionOf(message);
  if (requested === null || method === "initialize") {
    if (method === "ping") return reply(200, { result: {} });
    if (method === "tools/list") return reply(200, { result: { tools } });
    if (method !== "initialize") return reply(200, unknownMethod);
    const protocolVersion =
      handshakeRevisions.find((each) => each === params?.protocolVersion) ?? handshakeRevisions[0];
    return reply(200, { result: { protocolVersion, capabilities, serverInfo, instructions } });
  }

  if (!statelessRevisions.includes(requested)) {
    const data = { supported: statelessRevisions, requested };
    return reply(400, { error: { code: -32022, message: `Unsupported protocol version: ${requested}`, data } });
  }
  const _meta = { "io.modelcontextprotocol/serverInfo": serverInfo };
  const complete = (result: object) =>
    reply(200, { result: { ...result, resultType: "complete", ttlMs: 0, cacheScope: "private", _meta } });
  if (method === "tools/list") return complete({ tools });
  if (method !== "server/discover") return reply(404, unknownMethod);
  return complete({ supportedVersions: statelessRevisions, capabilities, instructions });
}
