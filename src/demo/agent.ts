// An ACP agent that needs no model: each line of a prompt is a command, as listed in agent-commands.ts.
// Usage: node agent.js [--sessions DIR] [--no-resume]
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { parseArgs } from "node:util";
import * as acp from "@agentclientprotocol/sdk";
import { obey, type Session } from "./agent-commands.ts";

const { values: options } = parseArgs({
  options: {
    sessions: { type: "string", default: ".agent-sessions" },
    "no-resume": { type: "boolean", default: false },
  },
});

const sessions = new Map<string, Session>();
const cancellers = new Map<string, AbortController>();
const fileOf = (id: string) => join(options.sessions, `${encodeURIComponent(id)}.json`);

/** With no model, it counts a word as a token. */
const wordsIn = (text: string) => text.match(/\S+/g)?.length ?? 0;

function save(session: Session): void {
  mkdirSync(options.sessions, { recursive: true });
  writeFileSync(`${fileOf(session.id)}.tmp`, JSON.stringify({ turns: session.turns }));
  renameSync(`${fileOf(session.id)}.tmp`, fileOf(session.id));
  sessions.set(session.id, session);
}

const connection = acp
  .agent({ name: "moorline-example" })
  .onRequest("initialize", () => ({
    protocolVersion: acp.PROTOCOL_VERSION,
    agentInfo: { name: "moorline-example", version: "1" },
    agentCapabilities: { loadSession: !options["no-resume"], mcpCapabilities: { http: true } },
  }))
  .onRequest("session/new", ({ params: { cwd, mcpServers } }) => {
    const id = randomUUID();
    save({ id, cwd, mcpServers, turns: [] });
    return { sessionId: id };
  })
  .onRequest("session/load", async ({ params: { sessionId, cwd, mcpServers }, client }) => {
    if (!existsSync(fileOf(sessionId))) throw acp.RequestError.sessionNotFound(sessionId);
    const { turns } = JSON.parse(readFileSync(fileOf(sessionId), "utf8")) as Pick<Session, "turns">;
    sessions.set(sessionId, { id: sessionId, cwd, mcpServers, turns });
    // The protocol has a loading agent replay the conversation.
    for (const { prompt } of turns) {
      const update = { sessionUpdate: "user_message_chunk", content: { type: "text", text: prompt } } as const;
      await client.notify("session/update", { sessionId, update });
    }
    return {};
  })
  .onRequest("session/prompt", async ({ params, client }) => {
    const session = sessions.get(params.sessionId);
    if (!session) throw acp.RequestError.sessionNotFound(params.sessionId);
    const prompt = params.prompt.map((block) => (block.type === "text" ? block.text : "")).join("\n");
    session.turns.push({ prompt, pid: process.pid });
    save(session);

    const canceller = new AbortController();
    cancellers.set(session.id, canceller);
    try {
      const said = await obey(prompt, { session, client, signal: canceller.signal });
      const [inputTokens, outputTokens] = [wordsIn(prompt), wordsIn(said)];
      const usage = { inputTokens, outputTokens, totalTokens: inputTokens + outputTokens };
      return { stopReason: "end_turn", usage };
    } catch (error) {
      if (canceller.signal.aborted) return { stopReason: "cancelled" };
      throw acp.RequestError.internalError(undefined, String(error));
    }
  })
  .onNotification("session/cancel", ({ params }) => cancellers.get(params.sessionId)?.abort())
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));

// With its client gone, nobody would hear the rest of a turn.
await connection.closed;
process.exit(0);
