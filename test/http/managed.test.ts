import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { createHandler, type Moorline } from "../../src/index.ts";
import { startKit } from "../support/kit.ts";
import { bearer, clientOf, listen, token } from "./server.ts";

const acpAgent = [process.execPath, fileURLToPath(new URL("../../src/demo/agent.ts", import.meta.url))];
const plainAgent = [process.execPath, fileURLToPath(new URL("plain-agent.ts", import.meta.url))];
const notes = `检查 "CI" it's $(id) \`id\` ; 🚦`;

/** A node whose runs reach their tools on a real port. `restart` moves it to another. */
async function startNode() {
  let server: Awaited<ReturnType<typeof listen>>;
  let handler: ReturnType<typeof createHandler>;
  const tokensSeen: string[] = [];
  const open = () =>
    listen((request) => {
      tokensSeen.push(request.headers.get("authorization")!.replace("Bearer ", ""));
      return handler(request);
    });
  server = await open();
  const kit = await startKit({ toolsUrl: () => `${server.url}/mcp` });
  handler = createHandler(kit.moorline, { token });
  const restart = async () => {
    // Opened while the first port is still taken, so it is surely another.
    const old = server;
    server = await open();
    old.stop();
    handler = createHandler(await kit.restart(), { token });
  };
  return { kit, restart, tokensSeen };
}

async function untilLogged(moorline: Moorline, runId: string, wanted: string) {
  let log = "";
  for await (const { text } of moorline.runs.followLog({ runId })) {
    log += text;
    if (log.includes(wanted)) break;
  }
  expect(log).toContain(wanted);
}

test("a command connected before a restart yields through the next node, and is woken with its notes", async () => {
  const { kit, restart } = await startNode();
  const gate = join(kit.options.dataDir, "gate");
  const { runId } = await kit.moorline.runs.start({ taskId: "t", command: [...plainAgent, gate, notes] });
  await untilLogged(kit.moorline, runId, "connected");
  await restart();
  await writeFile(gate, "");
  const { moorline } = kit;
  expect(await moorline.waitFor({ kind: "run", id: runId })).toMatchObject({
    status: "succeeded",
    decision: "scheduled_monitor_waiting",
  });

  await kit.advance("1h");
  const { runs } = await moorline.waitFor({ kind: "task", id: "t", status: "done" });
  expect(runs).toHaveLength(2);
  expect(await moorline.runs.output(runs[1]!.id)).toEqual({ summary: notes });
});

test("a warm agent's next run has tools of its own, and the earlier run's token opens nothing", async () => {
  const { kit, restart, tokensSeen } = await startNode();
  const monitor = { nextCheckAt: "{{now+3600000}}", notes };
  const prompt = [
    `tool set_task_monitor ${JSON.stringify({ idempotencyKey: "k", monitor })}`,
    'tool complete_run {"verdict":"yielded"}',
    "on-wake tool get_task_context",
    'on-wake tool complete_run {"verdict":"done"}',
  ].join("\n");
  const { runId } = await kit.moorline.runs.start({
    taskId: "t",
    command: acpAgent,
    acp: { prompt },
    leases: [{ driver: "local", policy: "reuse_by_workspace", keepWarm: "1 day" }],
    disposition: "keep_running",
  });
  expect((await kit.moorline.waitFor({ kind: "run", id: runId })).decision).toBe("scheduled_monitor_waiting");
  await restart();
  const { moorline } = kit;
  await kit.advance("1h");
  const { runs } = await moorline.waitFor({ kind: "task", id: "t", status: "done" });
  const next = await moorline.waitFor({ kind: "run", id: runs[1]!.id });
  expect(next).toMatchObject({ status: "succeeded", handedOverFrom: runId });
  const context = /^get_task_context: (.*)$/m.exec((await moorline.runs.log({ runId: next.id })).text)?.[1];
  expect(JSON.parse(context!)).toMatchObject({ run: { id: next.id }, monitor: { status: "triggered", notes } });

  const [first, second] = [await moorline.tools.token(runId), await moorline.tools.token(next.id)];
  expect(tokensSeen).toEqual([first, first, second, second]);
  const { post } = clientOf(createHandler(moorline, { token }), bearer(first));
  expect((await post("/mcp", { jsonrpc: "2.0", id: 1, method: "tools/list" })).status).toBe(401);
});
