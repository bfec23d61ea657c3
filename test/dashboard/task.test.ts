import { describe, expect, test } from "vitest";
import { agent as exampleAgent } from "../../src/demo/installation.ts";
import { waiting } from "../monitors/agent.ts";
import { managed } from "../runs/managed.ts";
import { scenario } from "../runs/scenario.ts";
import { commit, sh, write } from "../support/git.ts";
import { button, fact, headline, link, region, rowLinks, sharingBrowser, signIn, texts } from "./browser.ts";
import { inRepository, strandLease } from "./scenes.ts";

sharingBrowser();

test("a conversation grows in the page, with its tool calls and diffs, and all of it stays text", async () => {
  const s = await scenario();
  const markup = '<img src="x" onerror="alert(1)"><b>?&#/%</b>';
  const [typed, shown] = [`${markup}\x1b[31m\u202e`, `${markup}\\x1b[31m\\u202e`];
  const runId = await s.start({ taskId: typed });
  const { page, go } = await signIn(s.api);
  await go("task");
  await texts(rowLinks(page)).toEqual([shown]);
  await rowLinks(page).click();
  await texts(page.locator("h1")).toEqual([shown]);
  await page.getByText("Nothing has been said yet.").waitFor();

  const call = { type: "tool_call", id: "1", title: typed, tool: "edit" } as const;
  const said = [typed.slice(0, 9), typed.slice(9)].map((text) => ({ type: "message", text }) as const);
  await s.api.runs.append({ runId, events: [...said, { ...call, status: "in_progress", input: { path: "a" } }] });
  await texts(page.locator(".said")).toEqual([shown]);
  await texts(page.locator(".call .badge")).toEqual(["running"]);

  const diff = [{ path: "a", oldText: "same\nold\n", newText: `same\n${typed}\n` }];
  await s.api.runs.append({ runId, events: [{ ...call, status: "completed", output: typed, diff }] });
  await texts(page.locator(".hunk > :is(.removed, .added)")).toEqual(["old", shown]);
  await page.locator(".step summary").click();
  await texts(page.locator(".call pre")).toEqual(['{\n  "path": "a"\n}', shown]);
  expect(await page.locator("main img, main b:not(nav b)").count()).toBe(0);
});

test("a long conversation opens at its end, and can be read from its start", async () => {
  const s = await scenario();
  const runId = await s.start();
  const events = Array.from({ length: 300 }, (_, n) => [
    { type: "message", text: `Step ${n}.` } as const,
    { type: "thought", text: "hm ".repeat(700) } as const,
  ]);
  await s.api.runs.append({ runId, events: events.flat() });
  const { page, go } = await signIn(s.api);
  await go("run", runId);
  await page.getByText("Step 299.").waitFor();
  expect(await page.getByText("Step 0.").count()).toBe(0);
  await button(page, "Show earlier").click();
  await button(page, "Read from the start").click();
  await texts(page.locator(".said")).toEqual(events.map(([message]) => message!.text));
});

test("the checkout's changes are shown file by file, committed or not", async () => {
  const { s, project, path, id } = await inRepository();
  commit(path, { "a.txt": "uno\n" });
  write(path, { "new é.txt": "new\n", "picture.png": "\0\0" });
  sh(path, "git mv src/b.txt src/c.txt");
  const { page, go } = await signIn(s.api);
  await go("task", "t");
  await texts(region(page, "Checkout").locator("dd code")).toEqual([project.repository, "fix", path]);
  await link(page, "See its changes").click();
  await texts(page.locator(".diff summary code")).toEqual(
    expect.arrayContaining(["a.txt", "new é.txt", "picture.png", "src/c.txt"]),
  );
  await texts(page.locator(".diff", { hasText: "a.txt" }).locator(".hunk > div")).toEqual(["one", "uno"]);

  write(path, { "a.txt": "eins\n" });
  await button(page, "Look again").click();
  await page.locator(".added").getByText("eins").waitFor();

  await link(page, id).click();
  await texts(page.locator(".strip :is(a, code)")).toEqual(["t", project.repository, "fix", path, await s.owner()]);
});

test("the changes go with their checkout, which can be reopened from there", async () => {
  const { s, run, path, id } = await inRepository();
  commit(path, { "a.txt": "uno\n" });
  await s.complete(run);
  const { page, go } = await signIn(s.api);
  await go("task", "t", "changes");
  await texts(page.locator(".added")).toEqual(["uno"]);
  await s.api.discard({ kind: "workspace", id });
  await page.getByText("The checkout was removed.").waitFor();
  await texts(page.locator(".added")).toEqual([]);
  await button(page, "Reopen").click();
  await texts(headline(page)).toEqual([expect.stringMatching(/^Reopen worked/)]);
  await texts(page.locator("main :is(.added, [role=alert])")).toEqual(["uno"]);
});

test("each request is answered as it is shown, from the first page or from the task's", async () => {
  const { kit, start, ended } = await managed({ drivers: [] });
  const acp = { prompt: "edit a.txt <b>one</b>\nedit b.txt two", permissions: "ask" } as const;
  const id = await start({ command: exampleAgent, leases: undefined, acp });
  const { page } = await signIn(kit.moorline);
  const request = region(page, "Approval");
  await texts(request.locator(".added")).toEqual(["<b>one</b>"]);
  await page.getByText("Nothing is stuck").waitFor();
  // A click that lands just as the next request appears was not meant for it.
  await page.evaluate(() => {
    const watching = new MutationObserver(() => {
      if (document.querySelector(".approval .added")?.textContent !== "two") return;
      watching.disconnect();
      document.querySelector<HTMLElement>(".approval button.solid")!.click();
    });
    watching.observe(document.body, { childList: true, characterData: true, subtree: true });
  });
  await button(request, "Approve").dblclick();
  await texts(request.locator(".added")).toEqual(["two"]);

  await link(request, "t").click();
  await page.getByRole("group", { name: "Conversation" }).getByText("allowed by a person").waitFor();
  await texts(page.getByText("Waiting for approval")).toEqual([expect.stringContaining("b.txt")]);
  await button(request, "Deny").click();
  expect((await ended(id)).answer).toMatch(/edited a.txt\s+may not edit b.txt/);
  await request.waitFor({ state: "detached" });
});

test("a signal outlasts a look elsewhere, is sent, listed, and wakes the task", async () => {
  const s = await waiting();
  const { page, go } = await signIn(s.api);
  await go("task", "t");
  await texts(fact(region(page, "Monitor"), "Notes")).toEqual(["check CI"]);
  await page.getByRole("textbox", { name: "Signal" }).fill("CI is green");
  await link(page, "Changes").click();
  await region(page, "Signals").waitFor({ state: "detached" });
  await link(page, "Work").click();
  await page.getByRole("textbox", { name: "Signal" }).focus();
  await page.keyboard.press("Control+Enter");
  await texts(headline(page)).toEqual(["The signal was sent."]);
  await link(region(page, "Signals"), "CI is green").waitFor();
  await texts(rowLinks(page)).toHaveLength(2);
  expect(await page.getByRole("textbox", { name: "Signal" }).inputValue()).toBe("");
});

test("what is stuck of a task is on its page, and is mended from there", async () => {
  const s = await scenario();
  const id = await strandLease(s);
  const { page, go } = await signIn(s.api);
  await go("task", "t");
  await link(region(page, "Stuck"), id).waitFor();
  s.driver.faults.clear();
  await button(region(page, "Stuck"), "Retry").click();
  await region(page, "Stuck").waitFor({ state: "detached" });
  expect(s.driver.resources.size).toBe(0);
});

describe("all of a task's runs are in reach, in order, beside its workspace and monitor", () => {
  test.for([10, 105])("with %i", async (count) => {
    const s = await waiting({}, {}, { sourceId: "app" });
    const ids = [s.first];
    while (ids.length < count) ids.push((await s.api.runs.start({ taskId: "t", agent: "ada" })).runId);
    const { page, go } = await signIn(s.api);
    await go("task", "t");
    const shown = region(page, "Runs").locator(".when .id");
    await texts(shown).toEqual(ids.slice(-10));
    for (const label of ["Workspace", "Monitor"]) {
      const { y } = (await fact(page.locator(".strip"), label).getByRole("link").boundingBox())!;
      expect(y).toBeLessThan(page.viewportSize()!.height);
    }
    if (count > 10) await button(page, "Show earlier runs").click();
    await texts(shown).toEqual(ids);
    expect(await button(page, "Show earlier runs").count()).toBe(0);
  });
});
