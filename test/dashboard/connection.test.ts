import type { Page, Request } from "playwright-core";
import { expect, test } from "vitest";
import { scenario } from "../runs/scenario.ts";
import { freshDatabase } from "../support/database.ts";
import { query } from "../support/query.ts";
import * as browser from "./browser.ts";
import { address, badges, button, holdBack, isLive, region, signIn, texts, token } from "./browser.ts";

browser.sharingBrowser();

test.for([
  { name: "the first page", place: "#/", sign: "Nothing is stuck" },
  { name: "a task whose run is at work", place: address("task", "t"), sign: "Nothing has been said yet." },
])("an idle dashboard makes no request and causes no SQL, on $name", async ({ place, sign }) => {
  const databaseUrl = await freshDatabase();
  const s = await scenario({ databaseUrl });
  await s.start();
  const { url } = await browser.serve(s.api, { authenticate: () => ({}) });
  const page = await browser.openWindow(url);
  const reads: Request[] = [];
  page.on("request", (request) => request.url().includes("api/") && reads.push(request));
  await page.clock.install();
  await page.goto(url + place);
  await page.getByText(sign).waitFor();
  await isLive(page);

  const finish = async (request: Request) => {
    const response = await request.response();
    if (!/stream|changes/.test(request.url())) await response?.finished();
  };
  const pass = async (time: string) => {
    await page.clock.runFor(time);
    // A request of the test's own comes after any that the page has made.
    await page.evaluate("fetch('assets/icon.svg').then((response) => response.text())");
    await Promise.all(reads.map(finish));
  };
  const lastStatements = () =>
    query(
      databaseUrl,
      `select pid, query_start::text from pg_stat_activity
       where datname = current_database() and application_name = 'moorline' order by pid`,
    );

  for (let seen = -1; seen !== reads.length; await pass("01")) seen = reads.length;
  const before = { reads: reads.length, statements: await lastStatements() };
  const age = await page.locator("time").allTextContents();
  // Any longer, and the page would miss the server's heartbeat, which keeps the real time.
  await pass("20");
  expect(before.statements).not.toEqual([]);
  expect({ reads: reads.length, statements: await lastStatements() }).toEqual(before);
  if (age.length > 0) expect(await page.locator("time").allTextContents()).not.toEqual(age);
});

test("without locks, as on plain HTTP, a window follows by itself; hidden, it lets go and then catches up", async () => {
  const s = await scenario();
  const runId = await s.start();
  const { url } = await browser.serve(s.api, { authenticate: () => ({}) });
  const page = await browser.openWindow(url);
  await page.addInitScript(`
    Object.defineProperty(window, "isSecureContext", { value: false });
    delete Navigator.prototype.locks;`);
  const setHidden = (hidden: boolean) =>
    page.evaluate(`Object.defineProperty(document, "hidden", { value: ${hidden}, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"))`);
  await page.goto(url + address("run", runId));
  await isLive(page);
  await s.api.runs.append({ runId, events: [{ type: "message", text: "Hello" }] });
  await page.getByText("Hello").waitFor();

  await Promise.all([
    page.waitForEvent("requestfailed", (request) => request.url().endsWith("changes")),
    setHidden(true),
  ]);
  await s.complete(runId);
  await setHidden(false);
  await texts(badges(page)).toEqual(["succeeded"]);
});

test("seven runs in seven windows are all followed and can be acted on, also once the first is closed", async () => {
  const s = await scenario();
  const { page: first, url } = await signIn(s.api);
  const windows: { page: Page; runId: string }[] = [];
  for (let n = 0; n < 7; n++) {
    const [page, runId] = [await first.context().newPage(), await s.start({ taskId: `t${n}` })];
    await page.goto(`${url}#token=${token}`);
    await isLive(page);
    await page.goto(url + address("run", runId));
    await page.getByText("Nothing has been said yet.").waitFor();
    windows.push({ page, runId });
  }
  await first.close();
  await Promise.all(
    windows.map(({ runId }) => s.api.runs.append({ runId, events: [{ type: "note", text: "Hello" }] })),
  );
  for (const { page } of windows) await page.getByText("Hello").waitFor();

  const { page } = windows.at(-1)!;
  await button(page, "Cancel").click();
  await button(page, "Cancel run").click();
  await texts(badges(page)).toEqual(["cancelled"]);
  for (const { runId } of windows.slice(0, -1)) await s.complete(runId);
  for (const each of windows.slice(0, -1)) await texts(badges(each.page)).toEqual(["succeeded"]);
});

test("a read that hangs times out by itself, and holds up no other", async () => {
  const s = await scenario();
  await s.start();
  const { page, go } = await signIn(s.api);
  await page.clock.install();
  const answer = await holdBack(page, /api\/(status|list\?kind=signal)/);
  await go("task", "t");
  await page.getByText("Nothing has been said yet.").waitFor();
  await page.clock.fastForward(10_000);
  await region(page, "Signals").getByText("did not answer within 10 s").waitFor();
  await isLive(page);

  answer();
  await button(region(page, "Signals"), "Try again").click();
  await page.getByRole("alert").waitFor({ state: "detached" });
  expect(await page.locator(".connection").innerText()).toBe("Live");
});
