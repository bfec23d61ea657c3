// Serves the built app with `next start`, and uses Moorline through it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { resolve } from "node:path";
import { startPostgres } from "moorline";

const probe = createServer().listen(0, "127.0.0.1");
await once(probe, "listening");
const { port } = probe.address() as AddressInfo;
await once(probe.close(), "close");

const token = randomUUID();
const postgres = await startPostgres({ directory: "postgres" });
const next = spawn(process.execPath, ["../node_modules/next/dist/bin/next", "start", "--hostname", "127.0.0.1"], {
  env: { ...process.env, PORT: String(port), TOKEN: token, DATABASE_URL: postgres.url },
  stdio: ["ignore", "pipe", "inherit"],
});
const exited = once(next, "exit");

async function send(path: string, body?: object): Promise<string> {
  const response = await fetch(`http://127.0.0.1:${port}${path}`, {
    headers: { authorization: `Bearer ${token}` },
    signal: AbortSignal.timeout(180_000),
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  });
  assert.equal(response.status, 200, path);
  return response.text();
}

try {
  const ready = new Promise((done) => next.stdout.on("data", (said) => /Ready/.test(String(said)) && done(true)));
  assert.equal(await Promise.race([ready, exited]), true, "next start ended");

  const { runId } = JSON.parse(
    await send("/runs", {
      taskId: "t",
      command: [process.execPath, resolve("../node_modules/moorline/dist/demo/agent.js")],
      acp: { prompt: 'say hello\ntool complete_run {"verdict":"done"}' },
      disposition: "destroy",
    }),
  );
  assert.match(await send(`/moorline/api/runs/log/stream?runId=${runId}`), /hello/);
  const { status, verdict } = JSON.parse(await send(`/moorline/api/wait?kind=run&id=${runId}`));
  assert.deepEqual([status, verdict], ["succeeded", "done"]);
  await send("/moorline/api/tasks/create", { taskId: "posted" });

  const assets = (await send("/moorline")).match(/assets\/[\w.-]+/g) ?? [];
  assert.ok(assets.length > 0);
  for (const path of [...assets, "charts/errand.svg", "openapi.json"]) assert.ok(await send(`/moorline/${path}`));
  console.log("In Next.js, an agent ran and used its tools, and the dashboard was served");
} finally {
  next.kill("SIGKILL");
  await exited;
  await postgres.stop();
}
