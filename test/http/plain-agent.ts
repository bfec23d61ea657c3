// A plain command that uses its tools through the official client. It yields once, and reports its notes when woken.
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [gate, notes] = process.argv.slice(2);
const client = new Client({ name: "plain-agent", version: "1" });
await client.connect(
  new StreamableHTTPClientTransport(new URL(process.env.MOORLINE_MCP_URL!), {
    requestInit: { headers: { authorization: `Bearer ${process.env.MOORLINE_MCP_TOKEN}` } },
  }),
);
console.log("connected");
while (!existsSync(gate!)) await sleep(20);

async function call(name: string, input: Record<string, unknown>) {
  const { isError, content, structuredContent } = await client.callTool({ name, arguments: input });
  if (isError) throw new Error(JSON.stringify(content));
  return structuredContent as { monitor: { notes: string } | null };
}

const { monitor } = await call("get_task_context", {});
if (monitor === null) {
  const nextCheckAt = new Date(Date.now() + 3_600_000).toISOString();
  await call("set_task_monitor", { idempotencyKey: "k", monitor: { nextCheckAt, notes } });
  await call("complete_run", { verdict: "yielded" });
} else {
  await call("complete_run", { verdict: "done", summary: monitor.notes });
}
await client.close();
