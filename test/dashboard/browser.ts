import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { delimiter, join } from "node:path";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import type { Moorline } from "../../src/api/promises.ts";
import { createHandler } from "../../src/http/handler.ts";
import { nodeListener } from "../../src/http/node.ts";
import type { HandlerOptions } from "../../src/http/options.ts";

export const token = "s3cret+/token=";

/** Starts the Chromium that `MOORLINE_CHROMIUM` names, or the one on PATH. `npm test` installs one if there is none. */
export function launch(): Promise<Browser> {
  const candidates = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    (process.env.PATH ?? "").split(delimiter).map((directory) => join(directory, name)),
  );
  const executablePath = process.env.MOORLINE_CHROMIUM || candidates.find((path) => existsSync(path));
  if (executablePath === undefined) throw new Error("Chromium was not found; install it, or set MOORLINE_CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Serves the handler on loopback until the test ends. */
export async function serve(moorline: Moorline, options: HandlerOptions = { token }) {
  const server = createServer(nodeListener(createHandler(moorline, options))).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${options.basePath ?? ""}/` };
}

/** A new tab. The test fails if its script throws, breaks its security policy, or asks for anything outside `url`. */
export async function openTab(browser: Browser, url: string): Promise<Page> {
  const page = await browser.newPage();
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => `${request.url()}/`.startsWith(url) || faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  return page;
}

/** Waits until the texts of what a locator finds are as expected. */
export function texts(locator: Locator) {
  return expect.poll(() => locator.allTextContents(), { timeout: 30_000 });
}
