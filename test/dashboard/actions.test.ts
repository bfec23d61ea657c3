import { renameSync } from "node:fs";
import { describe, expect, test } from "vitest";
import type { Kind } from "../../src/index.ts";
import { waiting } from "../monitors/agent.ts";
import { managed } from "../runs/managed.ts";
import { type Scenario, scenario } from "../runs/scenario.ts";
import { finished, removed } from "../workspaces/checkout.ts";
import { badges, button, headline, region, sharingBrowser, signIn, texts } from "./browser.ts";
import { inRepository, strandLease } from "./scenes.ts";

sharingBrowser();

/** Presses a button on an entity's page. One that `asks` does nothing until that is confirmed. */
async function press(s: Scenario, label: string, kind: Kind, id: string, { asks }: { asks: boolean }) {
  const { page, go } = await signIn(s.api);
  await go(kind, id);
  await button(page.locator("header"), label).click();
  if (asks) {
    await button(page, `${label} ${kind}`).waitFor();
    expect(await s.events(kind, id)).not.toContain(label.toLowerCase());
    await button(page, `${label} ${kind}`).click();
  }
  return page;
}

describe("an action says what came of it", () => {
  test("Reopen brings back a checkout that was removed", async () => {
    const s = await scenario();
    const id = await removed(s);
    const page = await press(s, "Reopen", "workspace", id, { asks: false });
    await texts(headline(page)).toEqual(["Reopen worked: the workspace is ready."]);
    expect(await s.workspace(id)).toMatchObject({ status: "ready", generation: 2 });
  });

  test.for([
    { after: "1 day", status: "removed" },
    { after: "1 minute", status: "ready" },
  ])("Reopen of one that is $status fails if the repository has moved", async ({ after, status }) => {
    const { s, project, run, id } = await inRepository();
    await s.complete(run);
    await s.advance(after);
    expect((await s.workspace(id)).status).toBe(status);
    renameSync(project.repository, `${project.repository}-moved`);
    const page = await press(s, "Reopen", "workspace", id, { asks: false });
    await texts(page.locator(".outcome.bad")).toEqual([expect.stringMatching(/^Reopen did not help.*repository/)]);
  });

  test("Retry is under way, fails while the cause is there, and works once it is not", async () => {
    const s = await scenario();
    const id = await strandLease(s);
    const page = await press(s, "Retry", "lease", id, { asks: false });
    const { wait } = await s.lease(id);
    await texts(headline(page)).toEqual(["Retry did not help."]);
    await page.locator(".outcome.bad").getByText(wait!.reason).waitFor();

    s.driver.faults.clear();
    const call = s.driver.faults.pause("destroy");
    await button(page, "Retry").press("Enter");
    await call.reached;
    await texts(headline(page)).toEqual(["Retry is under way…"]);
    call.resume();
    await texts(headline(page)).toEqual(["Retry worked: the lease is destroyed."]);
    await texts(page.locator(".name.lit")).toEqual(["destroyed"]);
    await texts(page.locator(".timeline li:nth-child(-n+2) strong")).toEqual(["destroy.done", "retry"]);
    expect(await region(page, "Stuck").count()).toBe(0);
  });

  test("Resolve lifts a hold", async () => {
    const s = await scenario();
    const runId = await s.start();
    await s.settled(s.api.runs.hold({ runId, reason: "it may be alive" }));
    const page = await press(s, "Resolve", "run", runId, { asks: true });
    await texts(headline(page)).toEqual([expect.stringContaining("Resolved")]);
    expect(await s.run(runId)).toMatchObject({ hold: null });
  });

  test("Clear calls a wake off", async () => {
    const s = await waiting();
    const page = await press(s, "Clear", "monitor", "t", { asks: true });
    await texts(badges(page)).toEqual(["cleared"]);
    await s.advance("2h");
    expect(await s.runCount()).toBe(1);
  });
});

test("a double click on Trigger wakes the task once, and leaves no error", async () => {
  const s = await waiting();
  const { page, go } = await signIn(s.api);
  const commands: string[] = [];
  page.on("request", (request) => request.method() === "POST" && commands.push(request.url()));
  await go("monitor", "t");
  await button(page, "Trigger").dblclick();
  await texts(badges(page)).toEqual(["triggered"]);
  await texts(page.locator(".outcome.good strong")).toEqual(["Triggered: the task is being woken."]);
  await s.kit.quiet();
  expect([commands.length, await s.runCount()]).toEqual([1, 2]);
});

describe("only actions that help are offered", () => {
  test("none for a run that has ended, and no Reopen for a checkout that is kept", async () => {
    const s = await scenario();
    const { run, id, checkout } = await finished(s);
    checkout.dirty = true;
    await s.advance("1 day");
    const { page, go } = await signIn(s.api);
    await go("run", run);
    await texts(badges(page)).toEqual(["succeeded"]);
    expect(await page.locator("header button").count()).toBe(0);
    await go("workspace", id);
    await texts(page.locator("header button")).toEqual(["Retry", "Discard"]);
  });

  test("no Resolve for a run that is being cancelled", async () => {
    const { kit, start } = await managed({ drivers: [] });
    const command = ["sh", "-c", "trap '' TERM; echo deaf; while :; do sleep 1; done"];
    const id = await start({ command, leases: undefined });
    const { page, go } = await signIn(kit.moorline);
    await go("run", id);
    await page.locator(".log").getByText("deaf").waitFor();
    await button(page, "Cancel").click();
    await button(page, "Cancel run").click();
    const offered = page.locator("main:has(.wait:has-text('Its processes are being ended'))");
    expect(await offered.innerText()).not.toMatch(/resolve/i);
    await texts(headline(page)).toEqual(["The run has ended as cancelled."]);
  });
});
