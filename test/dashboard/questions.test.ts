import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { scenario } from "../runs/scenario.ts";
import { commit, write } from "../support/git.ts";
import { finished } from "../workspaces/checkout.ts";
import { address, button, fact, headline, holdBack, link, sharingBrowser, signIn, texts, token } from "./browser.ts";
import { inRepository } from "./scenes.ts";

sharingBrowser();

describe("a question says what would be lost", () => {
  test("of a kept checkout, by a fresh look", async () => {
    const { s, run, id, path } = await inRepository();
    write(path, { "early.txt": "" });
    await s.complete(run);
    await s.advance("1 day");
    const { page, go } = await signIn(s.api);
    await go("workspace", id);
    await button(page, "Discard").waitFor();
    const hash = commit(path, { "late.txt": "work\n" }, "Work done by hand");
    write(path, { "a.txt": "changed\n", "<b>.txt": "" });

    await button(page, "Discard").click();
    const question = page.getByRole("dialog");
    await texts(fact(question, "Path")).toEqual([path]);
    expect((await question.locator(".lost li").allTextContents()).sort()).toEqual(
      ["<b>.txtuntracked", "a.txtchanged", `${hash.slice(0, 10)}Work done by hand`].sort(),
    );
    await button(page, "Discard workspace").click();
    await texts(headline(page)).toEqual(["Discard worked: the workspace is removed."]);
    expect(existsSync(path)).toBe(false);
  });

  test("of a checkout whose task is still open, and it cannot be agreed to unseen", async () => {
    const { s, run, id, path } = await inRepository();
    write(path, { "draft.txt": "" });
    await s.complete(run, { verdict: "needs_review" });
    const { page, go } = await signIn(s.api);
    await go("workspace", id);
    await texts(fact(page.locator(".strip"), "Tasks")).toEqual(["t"]);
    const answer = await holdBack(page, /api\/stakes/);
    await button(page, "Discard").click();
    await page.getByText("Looking at what would be lost").waitFor();
    expect(await button(page, "Discard workspace").isDisabled()).toBe(true);

    answer();
    await texts(page.locator(".lost li")).toEqual(["draft.txtuntracked"]);
    // The focus is on the harmless answer.
    await page.keyboard.press("Enter");
    await page.getByRole("dialog").waitFor({ state: "detached" });
    expect(await s.events("workspace", id)).not.toContain("discard");
  });

  test("and Release names the run, which keeps running", async () => {
    const s = await scenario();
    const [owner, next] = [await s.start(), await s.start()];
    const { page, go } = await signIn(s.api);
    await go("task", "t");
    await button(page, "Release").click();
    await link(page.getByRole("dialog"), owner).waitFor();
    await page.getByRole("dialog").getByText("That run keeps running").waitFor();
    await button(page, "Release task").click();
    await texts(headline(page)).toEqual([expect.stringContaining("Released")]);
    await s.kit.quiet();
    expect([await s.owner(), (await s.run(owner)).status]).toEqual([next, "running"]);
  });
});

describe("a question closes, and does nothing", () => {
  test("on Back, to another page or to another part of this one", async () => {
    const s = await scenario();
    const runId = await s.start();
    const { page, go } = await signIn(s.api);
    await go("run", runId);
    await link(page, "Machine").click();
    for (const title of [runId, "Needs attention"]) {
      await button(page, "Cancel").click();
      await page.getByRole("dialog").waitFor();
      await page.goBack();
      await page.getByRole("dialog").waitFor({ state: "detached" });
      await texts(page.locator("h1")).toEqual([title]);
    }
    expect((await s.run(runId)).status).toBe("running");
  });

  test("when what it asks about changes", async () => {
    const s = await scenario();
    const [first, second] = [await s.start(), await s.start()];
    const { page, go } = await signIn(s.api);
    await go("task", "t");
    await button(page, "Release").click();
    await page.getByRole("dialog").waitFor();
    await s.complete(first, { verdict: "needs_review" });
    await page.getByRole("dialog").waitFor({ state: "detached" });
    await page.getByText("The task changed while you were asked").waitFor();
    expect(await s.owner()).toBe(second);
  });
});

test("if word of a change has not arrived, the server refuses what was not seen", async () => {
  const s = await scenario();
  const leaveWork = async () => {
    const { id, checkout } = await finished(s);
    checkout.untracked = true;
    await s.advance("1 day");
    return id;
  };
  const id = await leaveWork();
  const { page, url } = await signIn(s.api);
  await holdBack(page, /api\/changes/);
  await page.goto(`${url}?deaf#token=${token}`);
  await page.getByText("Connecting").waitFor();
  await page.goto(`${url}?deaf${address("workspace", id)}`);
  await button(page, "Discard").click();
  await page.getByRole("dialog").getByText("deletes the checkout").waitFor();

  await s.settled(s.api.discard({ kind: "workspace", id }));
  await leaveWork();
  await button(page, "Discard workspace").click();
  await page.getByText("has changed since you looked").waitFor();
  expect(s.provider.checkouts.get(id)).toMatchObject({ untracked: true });
});
