// An ACP agent that plays the script in `script.json`, and keeps all that it hears in `heard.jsonl`. See scripted.ts.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const { about, replies } = JSON.parse(readFileSync("script.json", "utf8"));
const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const asked = new Map();
const usual = {
  initialize: { protocolVersion: 1, agentCapabilities: { sessionCapabilities: { resume: {} } }, ...about },
  "session/new": { sessionId: "new" },
  "session/prompt": { stopReason: "end_turn" },
};
const options = ["allow_always", "allow_once", "reject_once"].map((kind) => ({ kind, name: kind, optionId: kind }));

async function play({ id, method }) {
  for (const step of replies[method]?.shift() ?? []) {
    if (step.update) send({ method: "session/update", params: { sessionId: "new", update: step.update } });
    for (const toolCall of step.ask ?? []) {
      asked.set(toolCall.toolCallId, Promise.withResolvers());
      const params = { sessionId: "new", toolCall, options };
      send({ id: toolCall.toolCallId, method: "session/request_permission", params });
    }
    if (step.withdrawAt) {
      while (!existsSync(step.withdrawAt)) await sleep(10);
      for (const requestId of asked.keys()) send({ method: "$/cancel_request", params: { requestId } });
    } else await Promise.all([...asked.values()].map(({ promise }) => promise));
    if (step.waitFor) while (!existsSync(step.waitFor)) await sleep(10);
    if (step.workMs) await sleep(step.workMs);
    if (step.error) return send({ id, error: step.error });
    if (step.result) return send({ id, result: { ...usual[method], ...step.result } });
  }
  send({ id, result: usual[method] ?? {} });
}

createInterface({ input: process.stdin }).on("line", (line) => {
  appendFileSync("heard.jsonl", `${line}\n`);
  const message = JSON.parse(line);
  if (!message.method) asked.get(message.id)?.resolve();
  else if ("id" in message) void play(message);
});
