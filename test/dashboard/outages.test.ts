import type { Page } from "playwright-core";
import { describe, expect, test } from "vitest";
import { waiting } from "../monitors/agent.ts";
import { scenario } from "../runs/scenario.ts";
import { finished } from "../workspaces/checkout.ts";
import { button, headline, isLive, link, patiently, sharingBrowser, signIn, texts } from "./browser.ts";

sharingBrowser();

describe("once the supervisor is back, a message says whether the action was done", () => {
  const complaints = (page: Page) => page.getByText(/cannot be reached|did not answer/);

  test("if it was not sent", async () => {
    const s = await waiting();
    const { page, go, down, up } = await signIn(s.api);
    await go("monitor", "t");
    await button(page, "Trigger").waitFor();
    down();
    await page.getByText("Reconnecting").waitFor();
    await button(page, "Trigger").click();
    await texts(page.locator(".outcome")).toEqual([expect.stringMatching(/^Trigger was not done.*cannot be reached/)]);

    await s.api.tasks.create({ taskId: "missed" });
    up();
    await isLive(page);
    await texts(page.locator(".outcome")).toEqual([expect.stringMatching(/^Trigger was not done.*answering again/)]);
    await texts(complaints(page)).toEqual([]);
    expect(await s.runCount()).toBe(1);
    await go("task");
    await link(page, "missed").waitFor();
  });

  test.for([
    { arrives: true, verdict: "Triggered: the task is being woken.", runs: 2 },
    { arrives: false, verdict: "Trigger was not done.", runs: 1 },
  ])("if it went down before it answered: $verdict", async ({ arrives, verdict, runs }) => {
    const s = await waiting();
    const { page, go, down, up } = await signIn(s.api);
    await page.route(/monitors\/trigger/, async (route) => {
      down();
      if (arrives) await s.settled(s.api.monitors.trigger("t"));
      await route.abort();
    });
    await go("monitor", "t");
    await button(page, "Trigger").click();
    await texts(headline(page)).toEqual(["Trigger got no answer."]);
    up();
    await texts(headline(page)).toEqual([verdict]);
    await texts(complaints(page)).toEqual([]);
    expect(await s.runCount()).toBe(runs);
  });
});

test("a signal whose answer is lost is told from another's, and is sent once", async () => {
  const s = await scenario();
  await s.start();
  const { page, go } = await signIn(s.api);
  let arrives = false;
  await page.route(/signals\/send/, async (route) => {
    await s.api.signals.send(arrives ? route.request().postDataJSON() : { taskId: "t", key: "another's" });
    await route.abort();
  });
  await go("task", "t");
  await page.getByRole("textbox", { name: "Signal" }).fill("news");
  await button(page, "Send signal").click();
  await texts(headline(page)).toEqual(["The signal was not sent."]);
  arrives = true;
  await button(page, "Send signal").click();
  await texts(headline(page)).toEqual(["The signal was sent."]);

  await page.unrouteAll();
  await button(page, "Send signal").click();
  await expect.poll(() => page.getByRole("textbox", { name: "Signal" }).inputValue(), patiently).toBe("");
  expect((await s.task()).unreadSignals).toBe(2);
});

test("a conversation and a question each say that the supervisor is away, and go on when it is back", async () => {
  const s = await scenario();
  const runId = await s.start();
  const { page, go, down, up } = await signIn(s.api);
  await go("run", runId);
  await page.getByText("Nothing has been said yet.").waitFor();
  down();
  await page.getByRole("alert").getByText("cannot be reached").waitFor();
  up();
  await page.getByRole("alert").waitFor({ state: "detached" });
  await s.api.runs.append({ runId, events: [{ type: "message", text: "Still here" }] });
  await page.getByText("Still here").waitFor();

  const { id } = await finished(s, { taskId: "u" });
  await go("workspace", id);
  await button(page, "Discard").waitFor();
  down();
  await button(page, "Discard").click();
  await page.getByRole("dialog").getByText("cannot be reached").waitFor();
  up();
  await page.getByRole("dialog").getByText("deletes the checkout").waitFor();
});
