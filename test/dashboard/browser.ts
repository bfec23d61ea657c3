import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { delimiter, join } from "node:path";
import { type Browser, type BrowserContextOptions, chromium, type Locator, type Page } from "playwright-core";
import { afterAll, expect, onTestFinished } from "vitest";
import type { Moorline } from "../../src/api/promises.ts";
import { createHandler } from "../../src/http/handler.ts";
import { nodeListener } from "../../src/http/node.ts";
import type { HandlerOptions } from "../../src/http/options.ts";

export const token = "s3cret+/token=";
export const phone = { viewport: { width: 390, height: 740 }, isMobile: true, hasTouch: true };

/** Starts the Chromium that `MOORLINE_CHROMIUM` names, or the one on PATH. */
function launch(): Promise<Browser> {
  const candidates = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    (process.env.PATH ?? "").split(delimiter).map((directory) => join(directory, name)),
  );
  const executablePath = process.env.MOORLINE_CHROMIUM || candidates.find((path) => existsSync(path));
  if (executablePath === undefined) throw new Error("Chromium was not found; install it, or set MOORLINE_CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

let browser: Promise<Browser> | undefined;

/** The tests of one file share a browser. This closes it after the last of them. */
export function sharingBrowser(): void {
  afterAll(async () => {
    await (await browser)?.close();
    browser = undefined;
  });
}

/** Serves on loopback until the test ends. */
export async function listen(listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  const down = () => server.close().closeAllConnections();
  onTestFinished(down);
  return { port, origin: `http://127.0.0.1:${port}`, down, up: () => void server.listen(port, "127.0.0.1") };
}

export async function serve(moorline: Moorline, options: HandlerOptions = { token }) {
  const server = await listen(nodeListener(createHandler(moorline, options)));
  return { ...server, url: `${server.origin}${options.basePath ?? ""}/` };
}

/**
 * A window of a new profile. The test fails if a script in that profile throws, breaks its security policy, or asks
 * for anything outside `url`.
 */
export async function openWindow(url: string, options: BrowserContextOptions = {}): Promise<Page> {
  const profile = await (await (browser ??= launch())).newContext(options);
  const faults: string[] = [];
  profile.on("weberror", (fault) => faults.push(String(fault.error().stack)));
  profile.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  profile.on("request", (request) => `${request.url()}/`.startsWith(url) || faults.push(request.url()));
  onTestFinished(async () => {
    await profile.close();
    expect(faults).toEqual([]);
  });
  return profile.newPage();
}

export const address = (kind: string, id: string, tab?: string) =>
  `#/${kind}?${new URLSearchParams({ id, ...(tab && { tab }) })}`;

export const isLive = (page: Page) => page.getByText("Live", { exact: true }).waitFor();

/** Serves a Moorline and signs in to it. `go` moves about as a link would. */
export async function signIn(moorline: Moorline, options?: BrowserContextOptions) {
  const server = await serve(moorline);
  const page = await openWindow(server.url, options);
  await page.goto(`${server.url}#token=${token}`);
  await isLive(page);
  const go = async (kind: string, id?: string, tab?: string) => {
    await page.goto(server.url + (id === undefined ? `#/${kind}` : address(kind, id, tab)));
  };
  return { ...server, page, go };
}

export const patiently = { timeout: 30_000 };

/** Waits until the texts of what a locator finds are as expected. */
export function texts(locator: Locator) {
  return expect.poll(() => locator.allTextContents(), patiently);
}

export const button = (within: Page | Locator, name: string) => within.getByRole("button", { name, exact: true });
export const link = (within: Page | Locator, name: string) => within.getByRole("link", { name, exact: true });
export const region = (within: Page | Locator, name: string) => within.getByRole("region", { name, exact: true });
export const badges = (page: Page) => page.locator("main > header .badge");
export const headline = (page: Page) => page.locator(".outcome strong");
export const rowLinks = (page: Page) => page.locator("main .row .open");

/** The value beside a label. */
export const fact = (within: Page | Locator, label: string) => within.locator(`dt:text-is("${label}") + dd`);

/** Keeps the requests that match from the server, until the returned function is called. */
export async function holdBack(page: Page, pattern: RegExp): Promise<() => void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  await page.route(pattern, (route) => promise.then(() => route.continue()).catch(() => {}));
  return resolve;
}
