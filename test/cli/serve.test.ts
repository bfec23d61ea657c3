import { once } from "node:events";
import { existsSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { schemaVersion } from "../../src/sql/migrate.ts";
import { freshDatabase } from "../support/database.ts";
import { write } from "../support/git.ts";
import { eventually, expectRefusal, kill, openShell } from "./program.ts";

test.concurrent("run --wait outlasts kill -9 and SIGTERM, with the same token and no gap in its log", async (context) => {
  const shell = openShell(context, { MOORLINE_DATABASE_URL: await freshDatabase() });
  const first = await shell.serve();
  const { url, token } = shell.connection();
  expect(first.output.stdout).toContain(`${url}/#token=${token}`);
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect(statSync(join(shell.cwd, ".moorline/connection.json")).mode & 0o777).toBe(0o600);

  const steps = `for n in 1 2; do echo $n; until [ -e ${shell.cwd}/$n ]; do sleep 0.05; done; done; echo 3`;
  const waiting = shell.start(`moorline run --task t --wait -- sh -c '${steps}'`);
  await eventually(() => expect(waiting.output.stdout).toBe("1\n"));
  await kill(first, "SIGKILL");
  write(shell.cwd, { 1: "" });
  const second = await shell.serve();
  await eventually(() => expect(waiting.output.stdout).toBe("1\n2\n"));

  const stopped = await kill(second, "SIGTERM");
  expect(stopped.code).toBe(0);
  expect(
    stopped.stderr
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).message),
  ).toContain("serving");
  expect(stopped.stderr).not.toContain(token);
  await shell.serve();
  write(shell.cwd, { 2: "" });
  expect(await waiting.ended).toMatchObject({ code: 0, stdout: "1\n2\n3\n" });
  expect(shell.connection().token).toBe(token);
});

test.concurrent("the embedded Postgres is restarted if it dies, shared with doctor, and stopped at the end", async (context) => {
  const shell = openShell(context);
  const served = await shell.serve();
  const connection = shell.connection();
  await shell.json("run --task before --after destroy --wait -- true");
  expectRefusal(await shell.run("moorline serve --port 0"), 1, new RegExp(`in use by process ${served.child.pid}`));
  expect(shell.connection()).toEqual(connection);

  const pidFile = join(shell.cwd, ".moorline/postgres/data/postmaster.pid");
  const postmaster = () => parseInt(readFileSync(pidFile, "utf8"), 10);
  const killed = postmaster();
  process.kill(killed, "SIGKILL");
  await eventually(() => expect(postmaster()).not.toBe(killed));
  await eventually(() => shell.json("explain task before"));
  await eventually(async () => expect(await shell.text("moorline doctor")).toMatch(/^(ok .*\n){8}$/));

  expect((await kill(served, "SIGINT")).code).toBe(0);
  expect(existsSync(pidFile)).toBe(false);
  expect(await shell.json("migrate")).toMatchObject({ from: schemaVersion, to: schemaVersion });
  expect(shell.processes()).toEqual([]);
});

test.concurrent("a port in use and an unreachable database each give one line", async (context) => {
  const shell = openShell(context);
  await using taken = createServer().listen(0, "127.0.0.1");
  await once(taken, "listening");
  const { port } = taken.address() as AddressInfo;
  expectRefusal(await shell.run(`moorline serve --port ${port}`), 1, new RegExp(`port ${port} is in use`));

  const nowhere = `--database-url postgres://me:hunter2@${encodeURIComponent(shell.cwd)}/db`;
  const refused = await shell.run(`moorline serve --port 0 ${nowhere}`);
  expectRefusal(refused, 1, /database cannot be reached/);
  expect(refused.stderr).not.toContain("hunter2");
  expect(await shell.run(`moorline doctor ${nowhere}`)).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^fail +connection/m),
  });
});

test.concurrent("a configuration brings drivers and hooks, and traces go to the collector", async (context) => {
  let traces = "";
  await using collector = createServer((request, response) => {
    void text(request).then((body) => response.end("{}", () => (traces += `${request.url} ${body}`)));
  }).listen(0, "127.0.0.1");
  await once(collector, "listening");
  const shell = openShell(context, {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(collector.address() as AddressInfo).port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
  });
  write(shell.cwd, {
    "package.json": '{"type": "commonjs"}',
    "moorline.config.ts": `
      import { writeFileSync } from "node:fs";
      import { defineConfig, localDriver } from "moorline";
      const name: string = "second";
      export default defineConfig({
        databaseUrl: ${JSON.stringify(await freshDatabase())},
        drivers: [{ ...localDriver({ directory: "boxes" }), name }],
        hooks: { onRunEnded: ({ status }) => writeFileSync("ended", status) },
      });`,
  });
  const served = await shell.serve();
  expect(await shell.text("moorline run --task t --driver second --wait -- pwd")).toContain(`${shell.cwd}/boxes/`);
  await eventually(() => expect(readFileSync(join(shell.cwd, "ended"), "utf8")).toBe("succeeded"));
  await kill(served, "SIGTERM");
  expect(traces).toMatch(/^\/v1\/traces .*"moorline".*"spans"/);
});

test.concurrent.for([
  ["export default { claimTTL: '5s' }", /c\.ts: claimTTL: is not a known field/],
  ["export default { hooks: { onWake: 1 } }", /c\.ts: hooks\.onWake: /],
  ["export default { port: 70000 }", /c\.ts: port: /],
  ["export const port = 1", /c\.ts: .*export default/],
  ["\nexport default { port: }", /c\.ts:2: /],
] as const)("the configuration %j is refused before anything starts", async ([source, said], context) => {
  const shell = openShell(context);
  write(shell.cwd, { "c.ts": source });
  expectRefusal(await shell.run("moorline serve --config c.ts"), 1, said);
  expect(existsSync(join(shell.cwd, ".moorline"))).toBe(false);
});
