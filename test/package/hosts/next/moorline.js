import { createHandler, createMoorline } from "moorline";

async function start() {
  const { DATABASE_URL, PORT, TOKEN } = process.env;
  const toolsUrl = `http://127.0.0.1:${PORT}/moorline/mcp`;
  const moorline = await createMoorline({ databaseUrl: DATABASE_URL, toolsUrl });
  return { moorline, handler: createHandler(moorline, { token: TOKEN, basePath: "/moorline" }) };
}

// Next.js may load this file more than once in a process, and also loads it as it builds.
export const started = () => (globalThis.moorline ??= start());
