// A CommonJS host. It is run as it is, and again as one file from esbuild, with the package gone.
const assert = require("node:assert/strict");
const { createHandler, createMoorline, startPostgres } = require("moorline");

async function use(moorline) {
  const { runId } = await moorline.runs.start({ taskId: "t", command: ["echo", "hello"], disposition: "destroy" });
  const { status } = await moorline.waitFor({ kind: "run", id: runId });
  assert.deepEqual([status, (await moorline.runs.log({ runId })).text], ["succeeded", "hello\n"]);

  const handler = createHandler(moorline, { authenticate: () => ({}) });
  const get = async (path) => {
    const response = await handler(new Request(`http://localhost/${path}`, { headers: { host: "localhost" } }));
    assert.equal(response.status, 200, path);
    return response.text();
  };
  const assets = (await get("")).match(/assets\/[\w.-]+/g);
  for (const path of [...assets, "charts/errand.svg", "openapi.json"]) assert.ok(await get(path), path);
}

async function main() {
  const postgres = await startPostgres({ directory: "postgres" });
  try {
    const moorline = await createMoorline({ databaseUrl: postgres.url });
    await use(moorline).finally(() => moorline.close());
  } finally {
    await postgres.stop();
  }
}

void main();
