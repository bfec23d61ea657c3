import { expect, test } from "vitest";
import { scenario } from "../runs/scenario.ts";
import { ephemeral } from "../sharing/platform.ts";
import { isLive, link, region, rowLinks, sharingBrowser, signIn, texts } from "./browser.ts";

sharingBrowser();

test("limits show what counts against them and who waits, in turn, and pools what is ready", async () => {
  const s = await scenario();
  await s.settled(s.api.limits.set({ running: 1 }));
  await s.settled(s.api.pools.set({ poolId: "small", driver: "fake", size: 2 }));
  const first = await s.start({ taskId: "first" });
  await s.start({ taskId: "patient" });
  await s.start({ taskId: "urgent", priority: 5 });
  const { page } = await signIn(s.api);
  await link(page, "Limits and pools").click();
  const queue = region(page, "Queue");
  await texts(region(page, "Limits").locator(".meter, .badge")).toEqual(["1 of 1 running", "2 waiting"]);
  await texts(queue.locator(".about a")).toEqual(["urgent", "patient"]);
  await queue.getByText("Number 1, for the limit of 1 running run for the tenant default").waitFor();
  await texts(region(page, "Pools").locator("strong, .meter")).toEqual(["small", "2 of 2 ready"]);

  await s.complete(first);
  await texts(queue.locator(".about a")).toEqual(["patient"]);
});

test("usage is charted over time, and broken down", async () => {
  const s = await scenario();
  const usage = (totalTokens: number) => ({
    usage: { inputTokens: totalTokens, outputTokens: 0, cost: { amount: 1.5, currency: "USD" } },
  });
  await s.finish({ agent: "ada", leases: ephemeral }, usage(100));
  await s.advance("2 days");
  await s.finish({ taskId: "u", agent: "bob", leases: ephemeral }, usage(300));
  const { page } = await signIn(s.api, { timezoneId: "Asia/Kolkata" });
  await link(page, "Usage").click();
  const total = (name: string) => page.getByRole("navigation", { name: "Totals" }).getByRole("link", { name });
  await texts(total("Runs").locator("b")).toEqual(["1"]);

  await link(page, "7 days").click();
  await texts(total("Cost").locator("b")).toEqual(["3.00 USD"]);
  await total("Tokens").click();
  await texts(page.locator("tbody th")).toEqual(["bob", "ada"]);
  const bars = await page.getByRole("list", { name: "Tokens over time" }).locator("span").all();
  const heights = await Promise.all(bars.map(async (bar) => (await bar.boundingBox())!.height));
  expect(heights.map((height) => Math.round((300 * height) / Math.max(...heights)))).toEqual([0, 0, 0, 0, 100, 0, 300]);

  await link(page, "task").click();
  await texts(page.locator("tbody a")).toEqual(["u", "t"]);
});

test("an operator changes tenant, and stays signed in and on the same list", async () => {
  const s = await scenario();
  await s.api.tasks.create({ taskId: "ours" });
  await s.api.tasks.create({ taskId: "theirs" }, { tenant: "acme & co" });
  const { page, go } = await signIn(s.api);
  await go("task");
  await texts(rowLinks(page)).toEqual(["ours"]);
  await page.getByLabel("Tenant").selectOption("acme & co");
  await texts(rowLinks(page)).toEqual(["theirs"]);
  await isLive(page);

  await page.goBack();
  await texts(rowLinks(page)).toEqual(["ours"]);
  expect(await page.getByLabel("Tenant").inputValue()).toBe("default");
});
