import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { schemaVersion } from "../../src/sql/migrate.ts";
import { freshDatabase } from "../support/database.ts";
import { write } from "../support/git.ts";
import { query } from "../support/query.ts";
import { eventually, kill, openShell } from "./program.ts";

test.concurrent("the SQL that migrate prints makes the schema that it would", async (context) => {
  const url = await freshDatabase();
  const shell = openShell(context);
  await query(url, await shell.text("moorline migrate --print"));
  expect(await shell.json(`migrate --database-url '${url}'`)).toEqual({
    schema: "moorline",
    from: schemaVersion,
    to: schemaVersion,
  });
  expect(await shell.text(`moorline migrate --print --database-url '${url}'`)).toBe("-- Up to date.\n");
});

test.concurrent("doctor finds a deaf listener, a missing schema and a refused key, with no supervisor", async (context) => {
  const shell = openShell(context, { MOORLINE_DATABASE_URL: await freshDatabase() });
  write(shell.cwd, {
    "moorline.config.ts": `
      import { DriverError, localDriver } from "moorline";
      const list = () => Promise.reject(new DriverError("unauthorized", "the key hunter2 is wrong"));
      export default {
        listenUrl: ${JSON.stringify(await freshDatabase())},
        drivers: [{ ...localDriver({ directory: "boxes" }), name: "cloud", list }],
      };`,
  });
  const { code, stdout } = await shell.run("moorline doctor --json");
  const { checks } = JSON.parse(stdout) as { checks: { name: string; status: string }[] };
  expect(code).toBe(1);
  expect(Object.fromEntries(checks.map(({ name, status }) => [name, status]))).toEqual({
    supervisor: "warn",
    connection: "ok",
    pooler: "ok",
    listener: "warn",
    clock: "ok",
    schema: "warn",
    git: "ok",
    "driver local": "ok",
    "driver cloud": "fail",
  });
  expect(stdout).not.toContain("hunter2");
  expect(readdirSync(shell.cwd).sort()).toEqual(["bin", "moorline.config.ts"]);
});

test.concurrent("a supervisor on a copy touches nothing until a setting lets it", async (context) => {
  const shell = openShell(context, { MOORLINE_DATABASE_URL: await freshDatabase() });
  await shell.serve("--copy");
  const { runId } = await shell.json<{ runId: string }>("run --task t -- echo allowed");
  expect(await shell.json(`explain run ${runId}`)).toMatchObject({ status: "queued" });
  expect(readdirSync(join(shell.cwd, ".moorline"))).not.toContain("sandboxes");
  await shell.json("settings copies-may-act on");
  expect(await shell.text(`moorline logs ${runId} --follow`)).toBe("allowed\n");
});

test.concurrent("demo --keep leaves its supervisor up to be looked at, until Ctrl-C", async (context) => {
  const shell = openShell(context);
  const demo = shell.start("moorline demo --keep");
  await eventually(() => expect(demo.output.stderr).toContain("It stays up until Ctrl-C"));
  const [, dashboard] = /Dashboard +(\S+)/.exec(demo.output.stderr)!;
  const [, status, dataDir] = /Try +(.* status --data-dir (\S+))/.exec(demo.output.stderr)!;
  expect((await fetch(dashboard!)).status).toBe(200);
  expect(await shell.text(status!)).toMatch(/succeeded/);
  await kill(demo, "SIGINT");
  expect(shell.processes()).toEqual([]);
  expect(existsSync(dataDir!)).toBe(false);
});

test.concurrent("Ctrl-C in the middle of the demo leaves no process and no file", async (context) => {
  const shell = openShell(context);
  const scratch = join(shell.cwd, "tmp");
  mkdirSync(scratch);
  const demo = shell.start(`TMPDIR=${scratch} moorline demo`);
  await eventually(() => expect(demo.output.stdout).toContain("runs are at work"));
  expect(shell.processes().length).toBeGreaterThan(3);
  expect((await kill(demo, "SIGINT")).code).toBe(130);
  expect(shell.processes()).toEqual([]);
  expect(readdirSync(scratch).filter((name) => name.startsWith("moorline"))).toEqual([]);
});
