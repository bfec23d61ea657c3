import pg from "pg";
import { inject, onTestFinished, vi } from "vitest";
import { serve } from "../../chaos/link.ts";
import { type NodeSetup, spawnNode } from "../../chaos/node.ts";
import { type Proxy, startProxy } from "../../chaos/proxy.ts";
import type { CallOptions, Driver, Moorline, Options } from "../../src/index.ts";
import type { TestKit } from "../../src/testing/index.ts";
import { startKit } from "../support/kit.ts";
import { query } from "../support/query.ts";

export async function openProxy(url = inject("postgresUrl")) {
  const proxy = await startProxy(url);
  onTestFinished(() => proxy.close());
  return proxy;
}

/** A kit whose nodes reach Postgres through a proxy, and a client that does not. */
export async function startProxiedKit(options: Partial<Options> = {}) {
  const proxy = await openProxy();
  const kit = await startKit({ ...options, databaseUrl: proxy.url });
  onTestFinished(() => proxy.setDown(false));
  const client = await kit.startNode({ databaseUrl: inject("postgresUrl"), supervise: false });
  return { kit, proxy, client };
}

/** Runs a statement in the kit's schema, which is written `@`. */
export function sql<Row extends pg.QueryResultRow>(kit: TestKit, text: string): Promise<Row[]> {
  return query<Row>(inject("postgresUrl"), text.replaceAll("@", `${kit.options.schema}.`));
}

/** Gives what should not happen a chance to. It is timed by Postgres, so it works under fake timers. */
export async function lull(): Promise<void> {
  await query(inject("postgresUrl"), "select pg_sleep(0.15)");
}

/** Waits until the last wakes have been answered, and counts from there. */
export async function countFromRest(kit: TestKit, proxy: Proxy): Promise<void> {
  await kit.quiet();
  do {
    proxy.reset();
    await lull();
  } while (proxy.statements.length > 0);
}

/** Waits for a check to pass without waking any node, as `kit.quiet` would. */
export function eventually<A>(check: () => A | Promise<A>): Promise<A> {
  return vi.waitFor(check, { timeout: 40_000, interval: 25 });
}

export async function connect(url = inject("postgresUrl")) {
  const client = new pg.Client(url);
  await client.connect();
  onTestFinished(() => client.end());
  return client;
}

/** A host's open transaction. */
export async function begin(url?: string) {
  const client = await connect(url);
  await client.query("begin");
  const transaction = { query: (text: string, json: string) => client.query(text, [json]).then(({ rows }) => rows) };
  return { client, transaction };
}

type Start = Parameters<Moorline["runs"]["start"]>[0];

/** Starts a hosted run with one lease, which is destroyed after it. */
export async function start(moorline: Moorline, taskId: string, more: Partial<Start> = {}, options?: CallOptions) {
  const run = { taskId, leases: [{ driver: "fake" }], disposition: "destroy", ...more } as const;
  return (await moorline.runs.start(run, options)).runId;
}

export async function leaseOf(moorline: Moorline, runId: string): Promise<string> {
  return (await moorline.explain({ kind: "run", id: runId })).leases[0]!.id;
}

export function untilRunning(moorline: Moorline, id: string) {
  return moorline.waitFor({ kind: "run", id, status: "running" });
}

export function untilReleased(moorline: Moorline, id: string) {
  return moorline.waitFor({ kind: "lease", id, status: "released" });
}

export async function startRunning(moorline: Moorline, taskId: string, more: Partial<Start> = {}) {
  const runId = await start(moorline, taskId, more);
  const { leases } = await untilRunning(moorline, runId);
  return { runId, leaseId: leases[0]!.id };
}

export function finish(moorline: Moorline, { runId }: { runId: string }) {
  return moorline.runs.complete({ runId, verdict: "done" });
}

/** The operations that have reached the kit's driver, for one lease or for all. */
export function callsOf({ driver }: TestKit, lease?: string): string[] {
  return driver.calls.filter((call) => (lease ?? call.lease) === call.lease).map(({ operation }) => operation);
}

export async function claimOn(kit: TestKit, id: string) {
  const [row] = await sql<{ node: string | null; epoch: number | null; due: number | null; strikes: number }>(
    kit,
    `select node, epoch::integer, due_ms::float8 as due, strikes from @schedule where id = '${id}'`,
  );
  return row;
}

/** Starts a supervisor in a process of its own, with the kit's database and, by default, its driver. */
export async function spawn(
  kit: TestKit,
  { driver = kit.driver, skewMs, ...options }: Partial<Options> & Pick<NodeSetup, "skewMs"> & { driver?: Driver } = {},
) {
  const served = await serve({ driver });
  const { databaseUrl, schema, dataDir } = kit.options;
  const node = spawnNode({ options: { databaseUrl, schema, dataDir, ...options }, port: served.port, skewMs });
  onTestFinished(() => node.kill().then(() => served.close()));
  return node;
}

/** Counts by status, past the point where `status` stops. */
export async function countExactly(kit: TestKit, kind: string) {
  const rows = await sql<{ status: string; n: number }>(
    kit,
    `select status, count(*)::int as n from @entities where kind = '${kind}' group by status`,
  );
  return Object.fromEntries(rows.map(({ status, n }) => [status, n]));
}
