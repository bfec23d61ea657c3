// Stands in for a coding agent, so that the example needs no model. It speaks ACP, as real ones do, and changes nothing.
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";

/** Calls one of the tools that Moorline gives every run. */
async function call(name: string, input: object): Promise<void> {
  const { MOORLINE_MCP_URL = "", MOORLINE_MCP_TOKEN } = process.env;
  const response = await fetch(MOORLINE_MCP_URL, {
    method: "POST",
    headers: {
      authorization: `Bearer ${MOORLINE_MCP_TOKEN}`,
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } }),
  });
  const { result } = (await response.json()) as { result?: { isError?: boolean } };
  if (result === undefined || result.isError) throw new Error(`${name} was refused: ${JSON.stringify(result)}`);
}

async function work(prompt: string, sessionId: string, client: acp.AgentContext): Promise<void> {
  const say = (text: string) =>
    client.notify("session/update", {
      sessionId,
      update: { sessionUpdate: "agent_message_chunk", content: { type: "text", text: `${text}\n` } },
    });

  // A woken agent finds its signals in its prompt.
  if (!/Build \d+ passed/.test(prompt)) {
    await say("I have pushed a fix, and will wait for CI.");
    const nextCheckAt = new Date(Date.now() + 3_600_000).toISOString();
    await call("set_task_monitor", { idempotencyKey: sessionId, monitor: { nextCheckAt, notes: "Has CI passed?" } });
    return call("complete_run", { verdict: "yielded" });
  }

  await say("CI has passed.");
  const { outcome } = await client.request("session/request_permission", {
    sessionId,
    toolCall: { toolCallId: "merge", title: "Merge the fix", kind: "execute" },
    options: [
      { optionId: "yes", name: "Merge", kind: "allow_once" },
      { optionId: "no", name: "Do not merge", kind: "reject_once" },
    ],
  });
  const approved = outcome.outcome === "selected" && outcome.optionId === "yes";
  await say(approved ? "Merged." : "I have left it unmerged.");
  await call("complete_run", { verdict: approved ? "done" : "blocked" });
}

acp
  .agent({ name: "stand-in" })
  .onRequest("initialize", () => ({ protocolVersion: acp.PROTOCOL_VERSION }))
  .onRequest("session/new", () => ({ sessionId: crypto.randomUUID() }))
  .onRequest("session/prompt", async ({ params: { prompt, sessionId }, client }) => {
    await work(prompt.map((block) => (block.type === "text" ? block.text : "")).join("\n"), sessionId, client);
    return { stopReason: "end_turn" };
  })
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
