import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { managed } from "../runs/managed.ts";
import { scenario } from "../runs/scenario.ts";
import { temporaryDirectory } from "../support/git.ts";
import { button, patiently, sharingBrowser, signIn, texts } from "./browser.ts";

sharingBrowser();

const gapBelow = "(({ scrollHeight, scrollTop, clientHeight }) => scrollHeight - scrollTop - clientHeight)";
const distanceFromEnd = `${gapBelow}(document.querySelector(".log pre"))`;

test("a finished log of 20 MB opens at its end, and little more than that is read", async () => {
  const { kit, start, ended } = await managed({ drivers: [] });
  const command = ["sh", "-c", "yes 'a line of a long log' | head -c 20000000; printf '\\033[0mthe end'"];
  const id = await start({ command, leases: undefined });
  await ended(id);
  const { page, go } = await signIn(kit.moorline);
  const reads: string[] = [];
  page.on("request", (request) => request.url().includes("runs/log") && reads.push(request.url()));

  await go("run", id);
  await page.getByText("The log has ended.").waitFor();
  expect(await page.locator(".log pre").textContent()).toMatch(/\\x1b\[0mthe end$/);
  expect(await page.evaluate(distanceFromEnd)).toBeLessThan(8);
  expect(reads).toHaveLength(1);
  await page.getByText(`moorline logs ${id}`).waitFor();
});

test("a log that floods is followed by skipping to its end", async () => {
  const { kit, start } = await managed({ drivers: [] });
  const gate = join(temporaryDirectory(), "gate");
  const script = `echo waiting; until [ -e "$0" ]; do sleep 0.05; done; yes flood | head -c 10000000; echo the end`;
  const id = await start({ command: ["sh", "-c", script, gate], leases: undefined });
  const { page, go } = await signIn(kit.moorline);
  await go("run", id);
  await page.locator(".log").getByText("waiting").waitFor();
  writeFileSync(gate, "");
  await page.getByText("The log has ended.").waitFor();
  const text = (await page.locator(".log pre").textContent())!;
  expect([text.slice(-8), text.length < 300_000]).toEqual(["the end\n", true]);
});

test("the text stays still for one who has scrolled up in a growing log", async () => {
  const s = await scenario();
  const runId = await s.start();
  const write = (from: number, count: number) => {
    const text = Array.from({ length: count }, (_, n) => `line ${from + n} ${"x".repeat(60)}\n`).join("");
    return s.api.runs.append({ runId, events: [{ type: "output", stream: "stdout", text }] });
  };
  await write(0, 400);
  const { page, go } = await signIn(s.api);
  await go("run", runId, "log");
  const log = page.locator(".log pre");
  await log.getByText("line 399 ").waitFor();
  await log.hover();
  await page.mouse.wheel(0, -2000);
  await button(page, "Go to the end").waitFor();

  const { x, y } = (await log.boundingBox())!;
  const lineInView = () =>
    page.evaluate(`(({ offsetNode, offset }) => offsetNode.data.slice(offset, offset + 20))(
      document.caretPositionFromPoint(${x + 10}, ${y + 100}))`);
  await expect.poll(() => page.evaluate(distanceFromEnd), patiently).toBe(2000);
  const before = await lineInView();
  for (let from = 400; from < 4000; from += 400) await write(from, 400);
  await log.getByText("line 3999 ").waitFor();
  expect([before, await lineInView()]).toEqual([expect.stringMatching(/^line \d+/), before]);

  await button(page, "Go to the end").click();
  await write(4000, 1);
  await texts(log.locator("span").last()).toEqual([expect.stringContaining("line 4000 ")]);
  expect(await page.evaluate(distanceFromEnd)).toBeLessThan(8);
});
