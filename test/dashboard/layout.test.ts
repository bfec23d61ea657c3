import type { Locator, Page } from "playwright-core";
import { describe, expect, test } from "vitest";
import { scenario } from "../runs/scenario.ts";
import { finished } from "../workspaces/checkout.ts";
import { button, link, patiently, phone, region, sharingBrowser, signIn, texts } from "./browser.ts";
import { strandLease } from "./scenes.ts";

sharingBrowser();

/** Whether the middle of an element is on the screen, and not clipped by anything that scrolls. */
function isInView(locator: Locator): Promise<boolean> {
  return locator.evaluate((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return element.ownerDocument.elementsFromPoint(x + width / 2, y + height / 2).includes(element);
  });
}

const inView = (locator: Locator) =>
  expect.poll(() => isInView(locator), { ...patiently, message: String(locator) }).toBe(true);
const overflow = (page: Page) =>
  page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth");

describe.for([
  { name: "a phone", screen: phone },
  { name: "a laptop", screen: { viewport: { width: 1280, height: 680 } } },
])("on $name", ({ screen }) => {
  test("the reason and the lit state are in view at first, and no page is wider than the screen", async () => {
    const s = await scenario();
    const lease = await strandLease(s);
    const { id: workspace, checkout } = await finished(s, { taskId: "long-".repeat(40) });
    checkout.dirty = true;
    await s.advance("1 day");
    const run = await s.start({ taskId: "u" });
    const { page, go } = await signIn(s.api, screen);

    for (const list of ["", "lease", "workspace"]) {
      await go(list);
      await inView(page.locator(".why.bad").first());
      expect(await overflow(page)).toBe(0);
    }
    for (const [kind, id, leaf] of [
      ["lease", lease, "pending_cleanup"],
      ["run", run, "work"],
      ["workspace", workspace, "ready"],
    ] as const) {
      await go(kind, id, "machine");
      await inView(page.locator(`.box.leaf.lit[data-state^="${leaf}"]`));
      await inView(page.locator(".wait strong"));
      expect(await overflow(page)).toBe(0);
    }
    for (const [place, id] of [["task", "long-".repeat(40)], ["-/usage"], ["-/limits"]] as const) {
      await go(place, id);
      await page.locator("main .card").first().waitFor();
      await texts(page.locator(".loading")).toEqual([]);
      expect(await overflow(page)).toBe(0);
    }
  });
});

test("a run's chart lights a state in each region, and follows it", async () => {
  const s = await scenario();
  const run = await s.start();
  const { page, go } = await signIn(s.api);
  const lit = () =>
    page.locator(".box.leaf.lit").evaluateAll((boxes) => boxes.map((box) => String(box.dataset.state)).sort());
  const expectLit = async () => expect.poll(lit, patiently).toEqual((await s.run(run)).state.split(" ").sort());
  await go("run", run, "machine");
  await expectLit();
  await s.complete(run);
  await expectLit();
  await inView(page.locator('.box.leaf.lit[data-state^="work"]'));
});

test("on a phone a tool call's title has a line of its own, whatever its badges", async () => {
  const s = await scenario();
  const runId = await s.start();
  const call = { title: "mcp__moorline__complete_run", tool: "other" } as const;
  const events = [
    { ...call, type: "tool_call", id: "1", status: "failed" },
    { ...call, type: "permission", toolCallId: "1", decision: "allowed", by: "policy" },
  ] as const;
  await s.api.runs.append({ runId, events });
  const { page, go } = await signIn(s.api, phone);
  await go("task", "t");
  await texts(page.locator(".call .badge")).toEqual(["allowed by policy", "failed"]);
  expect((await page.locator(".call code").boundingBox())!.width).toBeGreaterThan(250);
});

test("on a phone the menu unfolds, and folds again on the way to a page", async () => {
  const { page } = await signIn((await scenario()).api, phone);
  expect(await link(page, "Limits and pools").isVisible()).toBe(false);
  await button(page, "Menu").tap();
  await link(page, "Limits and pools").tap();
  await inView(region(page, "Limits"));
  expect(await link(page, "Limits and pools").isVisible()).toBe(false);
});
