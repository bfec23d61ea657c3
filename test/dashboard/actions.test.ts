import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import { agent as exampleAgent } from "../../src/demo/installation.ts";
import type { Kind } from "../../src/index.ts";
import { limits } from "../../src/limits.ts";
import { waiting } from "../monitors/agent.ts";
import { managed } from "../runs/managed.ts";
import { type Scenario, scenario } from "../runs/scenario.ts";
import { finished, removed } from "../workspaces/checkout.ts";
import { launch, openTab, serve, token } from "./browser.ts";

let browser: Browser;
beforeAll(async () => {
  browser = await launch();
});
afterAll(() => browser.close());

async function signIn(s: Pick<Scenario, "api">) {
  const { url } = await serve(s.api);
  const page = await openTab(browser, url);
  await page.goto(`${url}#token=${token}`);
  await page.getByText("Live", { exact: true }).waitFor();
  return { page, url };
}

/** Presses a button on an entity's page. One that `asks` does nothing until that is confirmed. */
async function press(s: Scenario, label: string, kind: Kind, id: string, { asks }: { asks: boolean }) {
  const { page, url } = await signIn(s);
  await page.goto(`${url}#/${kind}?${new URLSearchParams({ id }).toString()}`);
  const before = await s.events(kind, id);
  await page.getByRole("button", { name: label, exact: true }).click();
  if (asks) {
    const confirm = page.getByRole("dialog").getByRole("button", { name: `${label} ${kind}` });
    await confirm.waitFor();
    expect(await s.events(kind, id)).not.toContain(label.toLowerCase());
    await confirm.click();
  }
  await page.getByText(`${label} was accepted.`).waitFor();
  await s.kit.quiet();
  expect((await s.events(kind, id)).slice(before.length)).toContain(label.toLowerCase());
}

test("Discard removes a checkout that was kept", async () => {
  const s = await scenario();
  const { id, checkout } = await finished(s);
  checkout.dirty = true;
  await s.advance("1 day");
  await press(s, "Discard", "workspace", id, { asks: true });
  expect(await s.workspace(id)).toMatchObject({ status: "removed" });
  expect(s.provider.checkouts.size).toBe(0);
});

test("Reopen brings back a checkout that was removed", async () => {
  const s = await scenario();
  const id = await removed(s);
  await press(s, "Reopen", "workspace", id, { asks: false });
  expect(await s.workspace(id)).toMatchObject({ status: "ready", generation: 2 });
});

test("Resolve lifts a hold", async () => {
  const s = await scenario();
  const runId = await s.start();
  await s.settled(s.api.runs.hold({ runId, reason: "it may be alive" }));
  await press(s, "Resolve", "run", runId, { asks: true });
  expect(await s.run(runId)).toMatchObject({ hold: null });
});

test("Release gives a task to its next run", async () => {
  const s = await scenario();
  const [, next] = [await s.start(), await s.start()];
  await press(s, "Release", "task", "t", { asks: true });
  expect(await s.owner()).toBe(next);
});

test("Trigger wakes a task now", async () => {
  const s = await waiting();
  await press(s, "Trigger", "monitor", "t", { asks: false });
  expect(await s.monitor()).toMatchObject({ status: "triggered" });
  expect(await s.runCount()).toBe(2);
});

test("Clear calls a wake off", async () => {
  const s = await waiting();
  await press(s, "Clear", "monitor", "t", { asks: true });
  await s.advance("2h");
  expect(await s.monitor()).toMatchObject({ status: "cleared" });
  expect(await s.runCount()).toBe(1);
});

test("Approve and Deny each answer the request that is shown", async () => {
  const { kit, start, ended } = await managed({ drivers: [] });
  const acp = { prompt: "edit a.txt <b>one</b>\nedit b.txt two", permissions: "ask" } as const;
  const id = await start({ command: exampleAgent, leases: undefined, acp });
  const { page, url } = await signIn({ api: kit.moorline });
  await page.goto(`${url}#/run?id=${id}`);
  for (const [label, change] of Object.entries({ Approve: "<b>one</b>", Deny: "two" })) {
    await page.locator("dd > pre").getByText(change, { exact: true }).waitFor();
    await page.getByRole("button", { name: label, exact: true }).click();
    await page.getByText(`${label} was accepted.`).waitFor();
  }
  expect((await ended(id)).answer).toMatch(/edited a.txt\s+may not edit b.txt/);
  await page.getByRole("button", { name: "Approve" }).waitFor({ state: "detached" });
});

test("the overview says that more is stuck than it shows, for as long as that is so", async () => {
  const s = await scenario();
  let runId = "";
  for (let n = 0; n <= limits.stuckShownMax; n++) {
    ({ runId } = await s.api.runs.start({ taskId: `t${n}` }));
    await s.api.runs.hold({ runId, reason: "it may be alive" });
  }
  const { page } = await signIn(s);
  const notice = page.getByText("More is stuck than is shown here");
  await notice.waitFor();
  expect(await page.locator(".stuck li").count()).toBe(limits.stuckShownMax);
  await s.api.runs.resolve(runId);
  await notice.waitFor({ state: "detached" });
});
