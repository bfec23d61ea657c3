// A host, which bundled.test.ts bundles with the built package. It runs an agent, and asks for the dashboard's files.
import { createHandler, createMoorline } from "moorline";

async function main([databaseUrl, dataDir, ...command]) {
  const moorline = await createMoorline({ databaseUrl, dataDir });
  const { runId } = await moorline.runs.start({ taskId: "t", command, acp: { prompt: "say hello" } });
  const { status } = await moorline.waitFor({ kind: "run", id: runId });
  const { text: log } = await moorline.runs.log({ runId });

  const handler = createHandler(moorline, { authenticate: () => ({}) });
  const get = async (path) => {
    const response = await handler(new Request(`http://localhost/${path}`, { headers: { host: "localhost" } }));
    return response.ok ? response.text() : "";
  };
  const files = {};
  for (const path of [...(await get("")).match(/assets\/[\w.-]+/g), "charts/errand.svg"]) {
    files[path] = await get(path);
  }
  await moorline.close();
  console.log(JSON.stringify({ status, log, files }));
}

void main(process.argv.slice(2));
