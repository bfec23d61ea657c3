// An ACP agent whose prompt is a JSON list of the updates to send. A string in it goes to standard error.
import { createInterface } from "node:readline";

const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (method === "initialize") send({ id, result: { protocolVersion: 1 } });
  if (method === "session/new") send({ id, result: { sessionId: "s" } });
  if (method !== "session/prompt") continue;
  for (const update of JSON.parse(params.prompt.at(-1).text.split("\n")[0])) {
    if (typeof update === "string") process.stderr.write(update);
    else send({ method: "session/update", params: { sessionId: "s", update } });
  }
  send({ id, result: { stopReason: "end_turn" } });
}
