import type { Browser, Page, Request } from "playwright-core";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Moorline } from "../../src/api/promises.ts";
import type { HandlerOptions } from "../../src/http/options.ts";
import type { TestKit } from "../../src/testing/kit.ts";
import { scenario } from "../runs/scenario.ts";
import { freshDatabase, query } from "../support/database.ts";
import { startKit } from "../support/kit.ts";
import { finished } from "../workspaces/checkout.ts";
import { launch, openTab, serve, texts, token } from "./browser.ts";

let browser: Browser;
beforeAll(async () => {
  browser = await launch();
});
afterAll(() => browser.close());

async function visit(moorline: Moorline, options?: HandlerOptions) {
  const { url, server } = await serve(moorline, options);
  return { url, server, page: await openTab(browser, url) };
}

async function signIn(moorline: Moorline) {
  const visited = await visit(moorline);
  await visited.page.goto(`${visited.url}#token=${token}`);
  await visited.page.getByText("Live", { exact: true }).waitFor();
  return visited;
}

const address = (kind: string, id: string) => `#/${kind}?${new URLSearchParams({ id })}`;
const badges = (page: Page) => page.locator("header .badge");
const litStates = (page: Page) =>
  page.locator(".box.leaf.lit").evaluateAll((boxes) => boxes.map((box) => box.getAttribute("data-state")));

/** Leaves a lease that its driver refuses to destroy, however often it is retried. */
async function strandLease(kit: TestKit): Promise<string> {
  const { moorline, driver } = kit;
  driver.faults.fail("destroy", new Error("no"), 1000);
  const { runId } = await moorline.runs.start({ taskId: "t", leases: [{ driver: "fake" }], disposition: "destroy" });
  const { leases } = await moorline.waitFor({ kind: "run", id: runId, status: "running" });
  await moorline.runs.complete({ runId, verdict: "done" });
  await kit.quiet();
  return leases[0]!.id;
}

describe("a question that has been open while things changed", () => {
  async function ask(page: Page, url: string, kind: string, id: string, label: string) {
    await page.goto(`${url}${address(kind, id)}`);
    await page.locator("header").getByRole("button", { name: label }).click();
    return async () => {
      await page
        .getByRole("dialog")
        .getByRole("button", { name: `${label} ${kind}` })
        .click();
      await page.getByText("has changed since you looked").waitFor();
    };
  }

  test("discards no checkout that a new run has worked in", async () => {
    const s = await scenario();
    const leaveWork = async () => {
      const { id, checkout } = await finished(s);
      checkout.untracked = true;
      await s.advance("1 day");
      return id;
    };
    const id = await leaveWork();
    const { page, url } = await signIn(s.api);
    const confirm = await ask(page, url, "workspace", id, "Discard");
    await s.settled(s.api.discard({ kind: "workspace", id }));
    await leaveWork();
    await confirm();
    expect(s.provider.checkouts.get(id)).toMatchObject({ untracked: true });
  });

  test("releases no other run than the one that was shown", async () => {
    const s = await scenario();
    const [a, b] = [await s.start(), await s.start(), await s.start()];
    const { page, url } = await signIn(s.api);
    const confirm = await ask(page, url, "task", "t", "Release");
    await s.complete(a);
    await confirm();
    expect(await s.owner()).toBe(b);
  });
});

describe("operating", () => {
  test("an operator finds a stuck lease, reads why, retries it by keyboard and sees it settle", async () => {
    const kit = await startKit();
    const { page } = await signIn(kit.moorline);
    let loads = 0;
    page.on("load", () => loads++);
    await page.getByText("Nothing is stuck").waitFor();
    const id = await strandLease(kit);
    // Its own next attempt is now far away, so only the button can settle it.
    for (let round = 0; round < 4; round++) await kit.advance("1 hour");
    const { wait } = await kit.moorline.explain({ kind: "lease", id });

    await page.getByRole("link", { name: id }).waitFor();
    await page.keyboard.press("j");
    await page.keyboard.press("Enter");
    const stuck = page.getByRole("region", { name: "Stuck" });
    await stuck.getByText(wait!.reason).waitFor();
    await stuck.getByText(`moorline retry lease ${id}`).waitFor();
    await texts(page.locator(".name.lit")).toEqual(["pending_cleanup", "waiting_to_destroy"]);
    await texts(page.locator(".timeline strong").first()).toEqual(["destroy.failed"]);

    kit.driver.faults.clear();
    await page.getByRole("button", { name: "Retry", exact: true }).press("Enter");
    await texts(badges(page)).toEqual(["released"]);
    await texts(page.locator(".name.lit")).toEqual(["destroyed"]);
    await texts(page.locator(".timeline li:nth-child(-n+2) strong")).toEqual(["destroy.done", "retry"]);
    expect(await stuck.count()).toBe(0);
    expect(kit.driver.resources.size).toBe(0);
    expect(loads).toBe(0);
  });

  test("a run's page lights both regions, shows its state, and asks before it cancels", async () => {
    const { moorline } = await startKit();
    const { runId } = await moorline.runs.start({ taskId: "t" });
    const { state } = await moorline.waitFor({ kind: "run", id: runId, status: "running" });
    const { page, url } = await signIn(moorline);
    await page.goto(url + address("run", runId));
    await page.locator(".box.lit").first().waitFor();
    expect(new Set(await litStates(page))).toEqual(new Set(state.split(" ")));
    const frame = (await page.locator(".viewport").boundingBox())!;
    const lit = (await page.locator('.box.leaf.lit[data-state^="work"]').boundingBox())!;
    expect([lit.x > frame.x, lit.x < frame.x + frame.width]).toEqual([true, true]);
    expect([lit.y > frame.y, lit.y < frame.y + frame.height]).toEqual([true, true]);

    const commands: string[] = [];
    page.on("request", (request) => request.method() === "POST" && commands.push(request.url()));
    const cancel = page.getByRole("button", { name: "Cancel", exact: true });
    await cancel.click();
    await page.keyboard.press("Enter");
    await page.getByRole("dialog").waitFor({ state: "detached" });
    await cancel.click();
    expect(commands).toEqual([]);
    await page.getByRole("button", { name: "Cancel run" }).click();
    await texts(badges(page)).toEqual(["cancelled"]);
    await page.getByRole("region", { name: "Related" }).getByRole("link", { name: "t", exact: true }).click();
    await texts(page.locator("h1")).toEqual(["t"]);
  });

  test("a list is paged, filtered by status and searched", async () => {
    const { moorline } = await startKit();
    const ids = Array.from({ length: 27 }, (_, index) => `task-${String(index).padStart(2, "0")}`);
    await Promise.all(ids.map((taskId) => moorline.tasks.create({ taskId, status: "todo" })));
    await moorline.tasks.update({ taskId: "task-07", status: "done" });
    const { page } = await signIn(moorline);
    const rows = page.locator("tbody a");

    await page.keyboard.press("1");
    await texts(rows).toHaveLength(25);
    const newest = await rows.allTextContents();
    await page.getByRole("link", { name: "Older" }).click();
    await texts(rows).toHaveLength(2);
    expect([...newest, ...(await rows.allTextContents())].sort()).toEqual(ids);

    await page.keyboard.press("/");
    await page.keyboard.type(" task-0 ");
    await expect.poll(async () => (await rows.allTextContents()).sort(), { timeout: 30_000 }).toEqual(ids.slice(0, 10));
    await page.getByRole("link", { name: /^done/ }).click();
    await texts(rows).toEqual(["task-07"]);
  });

  test("HTML and terminal escapes in ids, notes and logs are shown as text", async () => {
    const { moorline } = await startKit();
    const markup = '<img src="x" onerror="alert(1)"><b>?&#/%</b>';
    const [typed, shown] = [`${markup}\x1b[31m\u202e`, `${markup}\\x1b[31m\\u202e`];
    await moorline.tasks.create({ taskId: typed, status: "in_progress", assignee: "default" });
    await moorline.monitors.set({ taskId: typed, key: "k", in: "1h", notes: typed });
    const { runId } = await moorline.runs.start({ taskId: "t", command: ["printf", "%s", typed] });
    const { page, url } = await signIn(moorline);

    await page.getByRole("navigation").getByRole("link", { name: "Monitors" }).click();
    await texts(page.locator("tbody a")).toEqual([shown]);
    await page.locator("tbody a").click();
    await texts(page.locator("h1")).toEqual([shown]);
    await texts(page.locator("dt:text-is('Notes') + dd")).toEqual([shown]);
    expect(await page.locator("main img").count()).toBe(0);

    await page.goto(url + address("run", runId));
    await page.getByText("The log has ended.").waitFor();
    expect(await page.locator(".log").textContent()).toBe(shown);
  });

  test("a hosted run's log is shown once its host has written some", async () => {
    const { moorline } = await startKit();
    const { runId } = await moorline.runs.start({ taskId: "t" });
    const { page, url } = await signIn(moorline);
    await page.goto(url + address("run", runId));
    await page.locator(".log").waitFor({ state: "attached" });
    expect(await page.locator(".log").isVisible()).toBe(false);
    await moorline.runs.append({ runId, events: [{ type: "message", text: "Reading the ticket." }] });
    await page.getByText("Reading the ticket.").waitFor();
  });
});

describe("staying up to date", () => {
  test("an open, idle dashboard makes no request and causes no SQL", async () => {
    const databaseUrl = await freshDatabase();
    const kit = await startKit({ databaseUrl });
    const { moorline } = kit;
    await moorline.tasks.create({ taskId: "t" });
    await kit.quiet();
    const { page, url } = await visit(moorline);
    const reads: Request[] = [];
    page.on("request", (request) => /api\/(?!changes)/.test(request.url()) && reads.push(request));
    await page.clock.install();
    await page.goto(`${url}#token=${token}`);
    await page.getByText("Live", { exact: true }).waitFor();

    const pass = async (time: string) => {
      await page.clock.runFor(time);
      // A request of the test's own comes after any that the page has made.
      await page.evaluate("fetch('assets/icon.svg').then((response) => response.text())");
      await Promise.all(reads.map(async (request) => (await request.response())?.finished()));
    };
    const lastStatements = () =>
      query(
        databaseUrl,
        `select pid, query_start::text from pg_stat_activity
         where datname = current_database() and application_name = 'moorline' order by pid`,
      );

    for (const place of ["#/", address("task", "t")]) {
      await page.goto(url + place);
      await page
        .locator(place === "#/" ? ".tile" : ".box.leaf.lit")
        .first()
        .waitFor();
      for (let seen = -1; seen !== reads.length; await pass("01")) seen = reads.length;
      const before = { reads: reads.length, statements: await lastStatements() };
      const age = await page.locator("time").allTextContents();
      await page.clock.fastForward("01:00:00");
      await pass("10");
      expect(before.statements).not.toEqual([]);
      expect({ reads: reads.length, statements: await lastStatements() }).toEqual(before);
      if (age.length > 0) expect(await page.locator("time").allTextContents()).not.toEqual(age);
    }
  });

  test("it says when the stream is lost, and catches up once it is back", async () => {
    const { moorline } = await startKit();
    const { page, server, url } = await signIn(moorline);
    await page.goto(`${url}#/task`);
    await page.getByText("There are no tasks yet.").waitFor();

    server.close().closeAllConnections();
    await page.getByText("Reconnecting").waitFor();
    await moorline.tasks.create({ taskId: "missed" });
    server.listen(Number(new URL(url).port), "127.0.0.1");
    await texts(page.locator("tbody a, .connection")).toEqual(["Live", "missed"]);
  });
});

describe("signing in", () => {
  test("it asks for a token, refuses a wrong one, and keeps a good one out of the address bar", async () => {
    const { moorline } = await startKit();
    const { page, url } = await visit(moorline, { token, basePath: "/admin/moorline" });
    await page.goto(url);
    await page.getByLabel("Link or token").fill("wrong ✗");
    await page.keyboard.press("Enter");
    await page.getByText("The server did not accept that token.").waitFor();

    await page.getByLabel("Link or token").fill(` ${url}#token=${encodeURIComponent(token)} `);
    await page.keyboard.press("Enter");
    await page.getByText("Nothing is stuck").waitFor();

    await page.goto(`${url}#token=wrong`);
    await page.getByRole("heading", { name: "Sign in" }).waitFor();
    await page.goto(`${url}#token=${token}`);
    await page.getByText("Nothing is stuck").waitFor();
    expect(page.url()).toBe(url);
    await page.reload();
    await page.getByText("Nothing is stuck").waitFor();
  });

  test("a host's own authentication needs no token, and shows only the caller's tenant", async () => {
    const { moorline } = await startKit();
    await moorline.tasks.create({ taskId: "ours" }, { tenant: "acme" });
    await moorline.tasks.create({ taskId: "theirs" });
    const authenticate = ({ headers }: globalThis.Request) =>
      headers.has("authorization") ? null : { tenant: "acme" };
    const { page, url } = await visit(moorline, { authenticate });
    await page.goto(url);
    await page.locator(".tile").getByRole("link", { name: "Tasks" }).click();
    await texts(page.locator("tbody a")).toEqual(["ours"]);

    await page.goto(`${url}?tenant=other`);
    await page.getByRole("alert").getByText("names a tenant that is not yours").waitFor();
  });
});
