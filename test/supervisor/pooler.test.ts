import pg from "pg";
import { expect, inject, test } from "vitest";
import type { Moorline } from "../../src/index.ts";
import { startKit } from "../support/kit.ts";
import { startPgBouncer } from "./pgbouncer.ts";
import { finish, start, untilReleased, untilRunning } from "./support.ts";

/** A host's transaction, a workspace, a lease and a timer, each followed with `waitFor`. */
async function seeRunThrough(moorline: Moorline, url: string) {
  await moorline.sources.define({ sourceId: "app", provider: "fake", repository: "app.git", cooldown: 100 });
  const host = new pg.Client(url);
  await host.connect();
  await host.query("begin");
  const transaction = { query: (text: string, json: string) => host.query(text, [json]).then(({ rows }) => rows) };
  const runId = await start(moorline, "t", { sourceId: "app" }, { transaction });
  await host.query("commit");
  await host.end();
  const { leases, workspaceId } = await untilRunning(moorline, runId);
  await finish(moorline, { runId });
  await untilReleased(moorline, leases[0]!.id);
  await moorline.waitFor({ kind: "workspace", id: workspaceId!, status: "removed" });
}

test("behind PgBouncer a node migrates, says that it polls, and sees a run through", async () => {
  const databaseUrl = await startPgBouncer();
  const { moorline, driver, provider } = await startKit({ databaseUrl });
  await seeRunThrough(moorline, databaseUrl);
  expect(await moorline.node.health()).toMatchObject({ status: "ok", listener: "polling" });
  expect([driver.resources.size, provider.checkouts.size]).toEqual([0, 0]);
});

test("behind PgBouncer a node that is given a direct connection listens", async () => {
  const databaseUrl = await startPgBouncer();
  const { moorline } = await startKit({ databaseUrl, listenUrl: inject("postgresUrl") });
  await seeRunThrough(moorline, databaseUrl);
  expect(await moorline.node.health()).toMatchObject({ status: "ok", listener: "listening" });
});
