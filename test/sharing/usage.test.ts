import { expect, test } from "vitest";
import { operatorOf } from "../http/server.ts";
import { refusal } from "../runs/scenario.ts";
import { platform, reusable } from "./platform.ts";

const hours = (seconds: number) => Math.round(seconds / 3600);

/** Ada runs for an hour, her sandbox is stopped for two, and Bob then runs in it for three, with another tenant's run. */
async function used() {
  const p = await platform({ keepHistory: "1 day" });
  const from = new Date().toISOString();
  const report = async (name: string, amount: number, currency: string) => {
    const usage = { inputTokens: 100, outputTokens: 10, cost: { amount, currency } };
    const complete = async () =>
      p.s.settled(
        p.s.api.runs.complete({ runId: (await p.look(name)).id, verdict: "done", usage }, { tenant: name[0] }),
      );
    await complete();
    await complete();
  };
  await p.start("a/1", { agent: "ada", leases: reusable, disposition: "stop_and_retain" });
  await p.s.advance("1h");
  await report("a/1", 0.1, "USD");
  await p.s.advance("2h");
  await p.start("a/2", { agent: "bob", leases: reusable });
  await p.start("b/1");
  await p.s.advance("3h");
  await report("a/2", 0.2, "USD");
  await report("b/1", 5, "EUR");
  const table = async (input: Parameters<typeof p.s.api.usage>[0]) =>
    (await p.s.api.usage(input, { tenant: "a" })).rows.map((row) => [
      [row.tenant, row.agent, row.driver, row.task].filter(Boolean).join(" "),
      row.runs,
      hours(row.runningSeconds),
      hours(row.stoppedSeconds),
    ]);
  return { ...p, from, table, at: (later: number) => new Date(Date.parse(from) + later * 3_600_000).toISOString() };
}

test("it adds up runs, sandbox time, tokens and cost, counts no replay, and outlasts pruning", async () => {
  const p = await used();
  await p.s.advance("2 days", 2);
  expect((await p.s.api.list({ kind: "run" }, { tenant: "a" })).items).toEqual([]);
  expect(await p.table({ by: ["agent", "driver", "task"] })).toEqual([
    ["ada fake 1", 1, 1, 2],
    ["bob fake 2", 1, 3, 0],
  ]);
  expect(await p.table({ by: ["tenant"] })).toEqual([
    ["a", 2, 4, 2],
    ["b", 1, 3, 0],
  ]);
  expect((await p.s.api.usage({ by: ["tenant"] })).total).toMatchObject({
    runs: 3,
    totalTokens: 330,
    cost: { USD: 0.3, EUR: 5 },
  });
  expect((await p.s.api.usage()).total).toMatchObject({ runs: 0, runningSeconds: 0, cost: {} });
});

test("a period has only its part of each spell, and a sandbox that is still running counts until now", async () => {
  const p = await used();
  expect(await p.table({ by: ["driver"], from: p.at(2), to: p.at(5) })).toEqual([["fake", 0, 2, 1]]);
  expect(await p.table({ from: p.from, to: p.at(8), every: "4h" })).toEqual([
    ["", 1, 2, 2],
    ["", 1, 2, 0],
  ]);
  await p.start("a/3");
  await p.s.advance("5h");
  expect(await p.table({ by: ["task"], from: p.at(7) })).toEqual([["3", 0, 4, 0]]);

  expect(await refusal(p.s.api.usage({ from: p.at(2), to: p.at(1) }))).toMatch(/from: must be before to/);
  expect(await refusal(p.s.api.usage({ every: "1h" }))).toMatch(/every: needs a from/);
  expect(await refusal(p.s.api.usage({ from: "2026-01-01T00:00" }))).toMatch(/has no offset/);
});

test("over HTTP a tenant's route gives no other tenant's", async () => {
  const { get } = operatorOf((await used()).s.api);
  const own = { "moorline-tenant": "b" };
  expect((await get("/api/usage", { by: "task" }, own)).body).toMatchObject({
    total: { runs: 1 },
    rows: [{ task: "1" }],
  });
  expect((await get("/api/usage", { by: "tenant" }, own)).status).toBe(400);
  expect((await get("/api/usage/all", {})).body).toMatchObject({ rows: [{ tenant: "a" }, { tenant: "b" }] });
});

test("onInterrupt has a cancelled or timed-out run's sandbox destroyed, but not before its work is exported", async () => {
  const p = await platform();
  await p.start("default/kept");
  await p.start("default/cancelled", { onInterrupt: "destroy" });
  await p.start("default/late", { onInterrupt: "destroy", deadline: "1m" });
  await p.start("default/unexported", { onInterrupt: "destroy", sourceId: "app" });
  for (const name of ["kept", "cancelled", "unexported"]) await p.cancel(`default/${name}`);
  await p.s.advance("2m");
  const resourceOf = async (name: string) => (await p.look(`default/${name}`)).leases[0]?.resource;
  expect(await Promise.all(["kept", "cancelled", "late", "unexported"].map(resourceOf))).toEqual([
    "stopped",
    "destroyed",
    "destroyed",
    "stopped",
  ]);
  await p.s.retry("run", (await p.look("default/unexported")).id);
  expect(await resourceOf("unexported")).toBe("destroyed");
});
