// An ACP agent with one odd habit, named by its argument. It does without the SDK so that it can break the rules.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

const habit = process.argv[2];
const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const update = (update) => ({ method: "session/update", params: { sessionId: "s", update } });
const words = (text) => update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
const never = new Promise(() => {});
const done = { result: { stopReason: "end_turn" } };
const cancelled = Promise.withResolvers();
let opened;

async function flood(text) {
  for (;;) if (!process.stdout.write(text)) await once(process.stdout, "drain");
}

const prompts = {
  garbage: () => console.log("Segmentation fault") ?? never,
  "endless-line": () => flood("x".repeat(1 << 16)),
  "endless-nesting": () => console.log("[".repeat(1 << 20)) ?? never,
  "endless-updates": () => flood(`${JSON.stringify({ jsonrpc: "2.0", ...words("x".repeat(1 << 16)) })}\n`),
  deaf() {
    process.stdin.pause();
    return flood(`${JSON.stringify({ jsonrpc: "2.0", id: "x".repeat(1 << 16), method: "unknown" })}\n`);
  },
  exits: () => process.exit(7),
  errs: () => ({ error: { code: -32603, message: "Out of credit" } }),
  refuses: () => ({ result: { stopReason: "refusal" } }),
  "runs-out": () => ({ result: { stopReason: "max_tokens" } }),
  "answers-null": () => ({ result: null }),
  async waits() {
    send(words("waiting\n"));
    await cancelled.promise;
    send(words("saw the cancel\n"));
    return { result: { stopReason: "cancelled" } };
  },
  resumes: () => send(words(opened.method)) && done,
  async "stdio-tools"() {
    const [{ command, args, env }] = opened.params.mcpServers;
    const bridge = spawn(command, args, { env: Object.fromEntries(env.map(({ name, value }) => [name, value])) });
    bridge.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 5, method: "tools/list" })}\n`);
    send(words(String(await once(bridge.stdout, "data"))));
    return done;
  },
};

async function answer(message) {
  if (message.method === "session/prompt") return prompts[habit]();
  if (message.method === "session/cancel") return cancelled.resolve() ?? never;
  if (message.method !== "initialize") {
    opened = message;
    return { result: { sessionId: habit === "bad-session" ? "\0" : "s" } };
  }
  if (habit === "silent") return never;
  const agentCapabilities = habit === "resumes" ? { sessionCapabilities: { resume: {} } } : {};
  return { result: { protocolVersion: habit === "wrong-version" ? 99 : 1, agentCapabilities } };
}

createInterface({ input: process.stdin }).on("line", async (line) => {
  const message = JSON.parse(line);
  if (message.method) send({ id: message.id, ...(await answer(message)) });
});
