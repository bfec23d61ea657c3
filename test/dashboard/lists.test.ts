import { describe, expect, test } from "vitest";
import { limits } from "../../src/limits.ts";
import { managed } from "../runs/managed.ts";
import { scenario } from "../runs/scenario.ts";
import { fact, holdBack, link, patiently, region, rowLinks, sharingBrowser, signIn, texts } from "./browser.ts";
import { makeTasks, strandLease } from "./scenes.ts";

sharingBrowser();

test("a run's row has its command, its task and why it failed, all of which can be selected", async () => {
  const { kit, start, ended } = await managed({ drivers: [] });
  const id = await start({ command: ["sh", "-c", "exit 3"], leases: undefined });
  const { detail } = await ended(id);
  const { page, go } = await signIn(kit.moorline);
  await go("run");
  await texts(rowLinks(page)).toEqual(["sh -c 'exit 3'"]);
  await link(page.locator(".row"), "t").waitFor();

  const selected = () => page.evaluate<string>("getSelection().toString().trim()");
  await page.locator(".row").getByText(id).dblclick();
  expect(await selected()).toBe(id);
  await page.locator(".why").click({ clickCount: 3 });
  expect((await selected()).toLowerCase()).toBe(detail!.toLowerCase());

  await page.locator(".row").click({ position: { x: 4, y: 4 } });
  await texts(fact(page, "Command")).toEqual(["sh -c 'exit 3'"]);
});

test("a destroyed lease and a stopped one have different badges", async () => {
  const s = await scenario();
  const leases = [{ driver: "fake", policy: "reuse_by_environment" }] as const;
  await s.finish({ taskId: "gone", leases, disposition: "destroy" });
  await s.finish({ taskId: "kept", leases });
  const { page, go } = await signIn(s.api);
  await go("lease");
  await texts(page.locator(".row", { hasText: "gone" }).locator(".badge")).toContain("destroyed");
  await texts(page.locator(".row", { hasText: "kept" }).locator(".badge")).toContain("stopped");
});

test("a list is paged and filtered, and its tabs show no counts that a filter would belie", async () => {
  const s = await scenario();
  const ids = await makeTasks(s, 27);
  await s.api.tasks.update({ taskId: "task-07", status: "done" });
  const { page, go } = await signIn(s.api);
  const [rows, tabs] = [rowLinks(page), page.getByRole("navigation", { name: "Status" }).getByRole("link")];

  await page.keyboard.press("1");
  await texts(rows).toHaveLength(25);
  await texts(tabs).toEqual(["all27", "todo26", "done1"]);
  const newest = await rows.allTextContents();
  await link(page, "Older").click();
  await texts(rows).toHaveLength(2);
  expect([...newest, ...(await rows.allTextContents())].sort()).toEqual(ids);

  await page.getByRole("searchbox").pressSequentially(" task-0 ");
  await expect.poll(async () => (await rows.allTextContents()).sort(), patiently).toEqual(ids.slice(0, 10));
  await texts(tabs).toEqual(["all", "todo", "done"]);
  await link(page, "done").click();
  await texts(rows).toEqual(["task-07"]);

  await s.start({ taskId: "task-01", agent: "ada" });
  await s.start({ taskId: "task-02", agent: "bob" });
  await go("run?status=running&taskId=task-01");
  await texts(rows).toEqual(["agent ada"]);
  expect(await page.getByRole("searchbox").inputValue()).toBe("task-01");
});

test.for(["click", "key"])("Back returns to the place and the row that were left by a %s", async (way) => {
  const s = await scenario();
  await makeTasks(s, 25);
  const { page, go } = await signIn(s.api, { viewport: { width: 1280, height: 500 } });
  await go("task");
  const row = rowLinks(page).nth(20);
  await row.scrollIntoViewIfNeeded();
  const place = () => page.evaluate<[number, string]>("[scrollY, document.activeElement.textContent]");
  const [[top], id] = [await place(), await row.innerText()];
  expect(top).toBeGreaterThan(300);

  await (way === "key" ? row.press("Enter") : row.click());
  await page.getByText("This task has no runs.").waitFor();
  expect((await place())[0]).toBe(0);
  await page.goBack();
  await expect.poll(place, patiently).toEqual([top, id]);
});

describe("Enter, before the results have come, opens what was typed", () => {
  test("in the search, whatever its kind", async () => {
    const s = await scenario();
    await makeTasks(s, 12);
    const runId = await s.start({ taskId: "task-1" });
    const { page } = await signIn(s.api);
    for (const id of ["task-1", runId]) {
      await page.keyboard.press("/");
      await page.keyboard.type("task-0");
      await texts(page.getByRole("dialog").locator(".open")).toHaveLength(10);
      const answer = await holdBack(page, /api\/search/);
      await page.getByLabel("Any id").fill(id);
      await page.keyboard.press("Enter");
      answer();
      await texts(page.locator("h1")).toEqual([id]);
    }
  });

  test("in a list's filter", async () => {
    const s = await scenario();
    await s.api.tasks.create({ taskId: "task-1" });
    await makeTasks(s, 12);
    const { page, go } = await signIn(s.api);
    await go("task");
    await texts(rowLinks(page)).toHaveLength(13);
    const answer = await holdBack(page, /api\/list/);
    await page.getByRole("searchbox").fill("task-1");
    await page.keyboard.press("Enter");
    answer();
    await texts(page.locator("h1")).toEqual(["task-1"]);
  });
});

describe("the first page", () => {
  test("shows what is stuck and what is idle, and the keys lead to the fix", async () => {
    const s = await scenario();
    const { page } = await signIn(s.api);
    await page.getByText("Nothing is stuck").waitFor();
    const id = await strandLease(s);
    await s.fail(await s.start({ taskId: "lazy" }));
    await s.api.tasks.update({ taskId: "lazy", status: "in_progress" });
    await texts(region(page, "Idle tasks").locator(".open")).toEqual(["lazy"]);
    await link(region(page, "Stuck"), "t").waitFor();

    await page.keyboard.press("j");
    await page.keyboard.press("Enter");
    await region(page, "Stuck").getByText(`moorline retry lease ${id}`).waitFor();
  });

  test("keeps the internal kinds out of the way", async () => {
    const { page } = await signIn((await scenario()).api);
    expect(await link(page, "Errands").isVisible()).toBe(false);
    await page.getByText("Internals").click();
    await link(page, "Errands").click();
    await page.getByText("There are no errands yet.").waitFor();
  });

  test("marks every count that is capped, and leads to the rest of what is stuck", async () => {
    const s = await scenario();
    await makeTasks(s, limits.countMax);
    const held = await Promise.all(
      Array.from({ length: limits.stuckShownMax + 1 }, async (_, n) => {
        const { runId } = await s.api.runs.start({ taskId: `held-${n}` });
        return s.api.runs.hold({ runId, reason: "it may be alive" });
      }),
    );
    const { page, go } = await signIn(s.api);
    const total = page.getByRole("navigation", { name: "Menu" }).locator("b").first();
    await texts(total).toEqual(["100+"]);
    await texts(page.locator(".tile", { hasText: "Tasks" }).locator("b")).toEqual(["1,101+", "1,000+", "101"]);
    await link(region(page, "Stuck"), "runs").click();
    await texts(page.locator("h1")).toEqual(["Stuck runs"]);
    await link(page, "Older").waitFor();

    await go("");
    await s.api.runs.resolve(held[0]!.runId);
    await texts(total).toEqual(["100"]);
    expect(await page.getByText("More is stuck").count()).toBe(0);
  });
});
