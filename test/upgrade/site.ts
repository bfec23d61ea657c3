import { once } from "node:events";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, onTestFinished, type TestContext } from "vitest";
import type { Status } from "../../src/api/views.ts";
import { paths } from "../../src/cli/data-dir.ts";
import { createHandler, createMoorline, type Handler, type Kind } from "../../src/index.ts";
import type { Explanation } from "../../src/kinds/index.ts";
import { pacing } from "../../src/limits.ts";
import { eventually, kill, openShell, type Started } from "../cli/program.ts";
import { bearer, clientOf, listen, token } from "../http/server.ts";
import { freshDatabase } from "../support/database.ts";
import { query } from "../support/query.ts";
import { buildRelease } from "./release.ts";

export type Site = Awaited<ReturnType<typeof openSite>>;
export type Node = ReturnType<typeof reach>;

/** A node of either build, by its HTTP API. */
function reach(connection: { url: string; token: string }) {
  const http = clientOf(fetch, bearer(connection.token), `${connection.url}/api/`);
  const bodyOf = async <A>(answer: ReturnType<typeof http.get>) => {
    const { status, body } = await answer;
    expect(status, JSON.stringify(body)).toBe(200);
    return body as A;
  };
  return {
    attempt: http.post,
    post: <A>(path: string, input: object = {}) => bodyOf<A>(http.post(path, input)),
    status: () => bodyOf<Status>(http.get("status")),
    explain: <K extends Kind>(kind: K, id: string) => bodyOf<Explanation<K>>(http.get("explain", { kind, id })),
  };
}

/** One database, and the nodes of the release and of the present build that come and go on it. */
export async function openSite(context: TestContext, postgres: "embedded" | "shared") {
  const release = await buildRelease();
  const shell = openShell(context);
  const programs = { release: `node ${release}/main.js`, present: "moorline" };
  const shared = postgres === "shared" ? await freshDatabase() : null;
  const home = join(shell.cwd, ".moorline");
  const sql = <Row extends object>(statement: string) =>
    query<Row>(shared ?? readFileSync(paths.postgresUrl(home), "utf8").trim(), statement);
  const served: Started[] = [];
  let aheadMs = 0;

  // The release connects under a role of its own, so that its statements can be told apart.
  const role = shared && basename(new URL(shared).pathname);
  if (role) await sql(`create role ${role} superuser login password 'release'`);
  const urls = {
    present: shared,
    release: shared && Object.assign(new URL(shared), { username: role, password: "release" }).href,
  };

  return {
    shell,
    release,
    programs,
    sql,

    /** A data directory is a machine: it has a host name of its own. */
    async serve(build: keyof typeof programs, dataDir?: string) {
      const flags = [dataDir && `--data-dir ${dataDir}`, urls[build] && `--database-url '${urls[build]}'`];
      const started = shell.start(`${programs[build]} serve --port 0 ${flags.join(" ")}`);
      const early = started.ended.then(({ stderr }) => Promise.reject(new Error(stderr)));
      await Promise.race([once(started.child.stdout!, "data"), early]);
      served.push(started);
      return {
        ...reach(shell.connection(dataDir)),
        stop: (signal: NodeJS.Signals = "SIGTERM") => kill(started, signal),
      };
    },

    /** The present library as a host's next process, on the very disk where a `serve` may still be running. */
    async embed() {
      let handler: Handler;
      const { url } = await listen((request) => handler(request));
      const { host } = JSON.parse(readFileSync(paths.identity(home), "utf8")) as { host: string };
      const moorline = await createMoorline({ databaseUrl: shared!, dataDir: home, host, toolsUrl: `${url}/mcp` });
      onTestFinished(() => moorline.close());
      handler = createHandler(moorline, { token });
      return reach({ url, token });
    },

    /** Moves the database's clock, with the claims of living nodes, and has these nodes do what has fallen due. */
    async advance(ms: number, ...nodes: Node[]) {
      aheadMs += ms;
      await sql(`
        lock table moorline.schedule in exclusive mode;
        create or replace function moorline.now_ms() returns bigint language sql volatile
          as 'select floor(extract(epoch from clock_timestamp()) * 1000)::bigint + ${aheadMs}';
        update moorline.schedule set due_ms = due_ms + ${ms} where node is not null`);
      for (const node of nodes) await node.post("node/reconcile");
    },

    /** A node that spins on a row pauses no longer than its last recheck, so a longer silence shows that it does not. */
    async expectReleaseToFallSilent() {
      const silence = `select extract(epoch from now() - max(query_start))::float * 1000 as ms
        from pg_stat_activity where usename = '${role}'`;
      await eventually(async () =>
        expect((await sql<{ ms: number }>(silence))[0]!.ms).toBeGreaterThan(1.5 * pacing.lastRecheckMs),
      );
    },

    /** Nothing is parked or set back, and no node has had anything to complain of. */
    async expectNoHarm() {
      expect(await sql("select kind, id, cause from moorline.schedule where cause is not null")).toEqual([]);
      const lines = served.flatMap(({ output }) => output.stderr.split("\n"));
      expect(lines.filter((line) => /"level":"(WARN|ERROR|FATAL)"|corrupt|parked/i.test(line))).toEqual([]);
    },

    /** Only timers are left, and nothing needs an operator. */
    async expectRest(node: Node) {
      const unfinished = `select kind, id, lane from moorline.schedule
        where node is not null or lane is not null or due_ms <= moorline.now_ms()
        union all select kind, id, 'outbox' from moorline.entities where snapshot->'pending'->'outbox'->0 is not null`;
      await eventually(async () => expect(await sql(unfinished)).toEqual([]));
      const { stuck, counts } = await node.status();
      expect(stuck).toEqual([]);
      expect({ queued: 0, running: 0, ...counts.run }).toMatchObject({ queued: 0, running: 0 });
    },
  };
}
