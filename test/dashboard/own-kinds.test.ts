import { expect, test } from "vitest";
import { startKit } from "../support/kit.ts";
import { preview } from "../support/preview.ts";
import { button, fact, headline, link, region, sharingBrowser, signIn, texts } from "./browser.ts";

sharingBrowser();

test("a host's own kind has a menu entry, counts, a list, and a page with its context, actions and live chart", async () => {
  const { moorline } = await startKit({ kinds: [preview] });
  await moorline.tasks.create({ taskId: "t" });
  await moorline.create({ kind: preview, id: "p", input: { task: "t", branch: "broken" } });
  const { page } = await signIn(moorline);
  const lit = (state: string) => page.locator(`.box.leaf.lit[data-state="${state}"]`).waitFor();

  await texts(region(page, "Stuck").locator(".kind")).toEqual(["Preview"]);
  await texts(page.locator(".tile", { hasText: "Previews" }).locator("a")).toEqual(["Previews", "broken1"]);
  const entry = page.getByRole("navigation", { name: "Menu" }).getByRole("link", { name: "Previews" });
  await texts(entry.locator("b")).toEqual(["1"]);
  await entry.click();
  await page.getByText("A branch, deployed for as long as its task is open.").waitFor();
  await link(page, "p").click();

  await lit("broken");
  await texts(fact(page.locator(".strip"), "Task")).toEqual(["t"]);
  await button(page, "Retry").click();
  await lit("live");
  await texts(headline(page)).toEqual(["Retry worked: the preview is live."]);

  const note = '<img src="x" onerror="alert(1)">';
  const context = region(page, "Context").locator("pre");
  await moorline.send({ kind: preview, id: "p", event: { type: "redeploy", branch: "next", note } });
  await texts(context).toEqual([expect.stringContaining("next.preview.test")]);
  expect(JSON.parse(await context.innerText())).toMatchObject({ task: "t", note });
  expect(await page.locator("main img").count()).toBe(0);

  // A link to its page works before the kinds have been read.
  await page.reload();
  await lit("live");
  await button(page, "Discard").click();
  await button(page, "Discard preview").click();
  await lit("closed");
});
