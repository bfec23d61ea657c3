import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startKit } from "../support/kit.ts";
import { preview } from "../support/preview.ts";
import { launch, openTab, serve, texts, token } from "./browser.ts";

let browser: Browser;
beforeAll(async () => {
  browser = await launch();
});
afterAll(() => browser.close());

test("a host's own kind has a menu entry, counts, a list, and a page with its context, actions and live chart", async () => {
  const { moorline } = await startKit({ kinds: [preview] });
  await moorline.tasks.create({ taskId: "t" });
  await moorline.create({ kind: preview, id: "p", input: { task: "t", branch: "broken" } });
  const { url } = await serve(moorline);
  const page = await openTab(browser, url);
  const lit = (state: string) => page.locator(`.box.leaf.lit[data-state="${state}"]`).waitFor();
  await page.goto(`${url}#token=${token}`);

  await texts(page.locator(".stuck .kind")).toEqual(["preview"]);
  await texts(page.locator(".tile", { hasText: "Previews" }).locator("a")).toEqual(["Previews", "broken1"]);
  const entry = page.getByRole("navigation", { name: "Menu" }).getByRole("link", { name: "Previews" });
  await texts(entry.locator("b")).toEqual(["1"]);
  await entry.click();
  await page.getByText("A branch, deployed for as long as its task is open.").waitFor();
  await page.locator("tbody").getByRole("link", { name: "p", exact: true }).click();

  await lit("broken");
  await texts(page.getByRole("region", { name: "Related" }).getByRole("link")).toEqual(["t"]);
  await page.getByRole("button", { name: "Retry", exact: true }).click();
  await lit("live");

  const note = '<img src="x" onerror="alert(1)">';
  await moorline.send({ kind: preview, id: "p", event: { type: "redeploy", branch: "next", note } });
  await texts(page.locator(".context")).toEqual([expect.stringContaining("next.preview.test")]);
  expect(JSON.parse(await page.locator(".context").innerText())).toMatchObject({ task: "t", note });
  expect(await page.locator("main img").count()).toBe(0);

  // A link to its page works before the kinds have been read.
  await page.reload();
  await lit("live");
  await page.getByRole("button", { name: "Discard", exact: true }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Discard preview" }).click();
  await lit("closed");
});
