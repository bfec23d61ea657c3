import { request as forward, type RequestListener } from "node:http";
import { describe, expect, test } from "vitest";
import { createHandler, nodeListener } from "../../src/index.ts";
import { scenario } from "../runs/scenario.ts";
import * as browser from "./browser.ts";
import { address, badges, button, headline, isLive, link, region, rowLinks, texts, token } from "./browser.ts";

browser.sharingBrowser();

describe("with a token", () => {
  test("the form refuses a wrong one, however long, and a good one is kept out of the address bar", async () => {
    const { url } = await browser.serve((await scenario()).api, { token, basePath: "/admin/moorline" });
    const page = await browser.openWindow(url);
    const field = page.getByLabel("Link or token");
    for (const wrong of ["wrong", "wrong ✗", "x".repeat(100_000)]) {
      await page.goto(url);
      await field.fill(wrong);
      await field.press("Enter");
      await page.getByText("The server did not accept that token.").waitFor();
    }
    await field.fill(` ${url}#token=${encodeURIComponent(token)} `);
    await field.press("Enter");
    await isLive(page);
    await page.reload();
    await page.getByText("Nothing is stuck").waitFor();
    expect(page.url()).toBe(url);
  });

  test("an outdated link leaves a working tab signed in, and where it was", async () => {
    const { page, url } = await browser.signIn((await scenario()).api);
    // The page hears of the first change only when both have been made.
    await page.evaluate(() => {
      location.hash = "#/run";
      location.hash = "#token=outdated";
    });
    await page.getByRole("alert").getByText("You are still signed in").waitFor();
    expect(page.url()).toBe(`${url}#/run`);

    await page.goto(`${url}?afresh#token=outdated`);
    await page.getByRole("alert").getByText("You are still signed in").waitFor();
    await isLive(page);
  });
});

describe("mounted by a host, behind its own authentication and a proxy", () => {
  /** As nginx would with `location /ops/ { proxy_pass http://host/; }`, which strips the path. */
  const proxyTo =
    (port: number): RequestListener =>
    (incoming, outgoing) => {
      const { method, headers, url = "" } = incoming;
      const onward = forward({
        host: "127.0.0.1",
        port,
        method,
        headers,
        path: url.slice("/ops".length),
        agent: false,
      });
      onward.on("response", (answer) => {
        answer.on("error", () => outgoing.destroy()).pipe(outgoing.writeHead(answer.statusCode!, answer.headers));
      });
      onward.on("error", () =>
        outgoing.headersSent ? outgoing.destroy() : outgoing.writeHead(502).end("<h1>Bad gateway"),
      );
      outgoing.on("close", () => onward.destroy());
      incoming.pipe(onward);
    };

  async function hosted() {
    const s = await scenario();
    const sessions = new Map([["session=ada", { tenant: "acme" }]]);
    const authenticate = ({ headers }: Request) => sessions.get(headers.get("cookie") ?? "") ?? null;
    const host = await browser.listen(nodeListener(createHandler(s.api, { authenticate })));
    const url = `${(await browser.listen(proxyTo(host.port))).origin}/ops/`;
    const page = await browser.openWindow(url);
    await page.context().addCookies([{ name: "session", value: "ada", url }]);
    const start = async () => (await s.settled(s.api.runs.start({ taskId: "ours" }, { tenant: "acme" }))).runId;
    return { s, sessions, host, url, page, start };
  }

  test("a tenant sees and follows only its own, acts on it, and is given commands for the proxy's address", async () => {
    const { s, url, page, start } = await hosted();
    await s.start({ taskId: "theirs" });
    await page.goto(`${url}#/task`);
    await isLive(page);
    const [first, second] = [await start(), await start()];
    await texts(rowLinks(page)).toEqual(["ours"]);
    await texts(page.locator(".tenant")).toEqual(["Tenantacme"]);

    await page.goto(url + address("run", second));
    await texts(page.locator(".command code")).toEqual([
      `moorline task ours --release --url ${url.slice(0, -1)} --tenant acme`,
    ]);
    await page.goto(url + address("run", first));
    await s.api.runs.append({ runId: first, events: [{ type: "message", text: "Hello" }] }, { tenant: "acme" });
    await page.getByText("Hello").waitFor();
    await button(page, "Cancel").click();
    await button(page, "Cancel run").click();
    await texts(badges(page)).toEqual(["cancelled"]);

    await link(page, "Limits and pools").click();
    await page.getByText("No limit is set.").waitFor();
    expect(await region(page, "Pools").or(page.getByRole("alert")).count()).toBe(0);
    await page.goto(`${url}?tenant=default`);
    await page.getByRole("alert").getByText("names a tenant that is not yours").waitFor();
  });

  test("the proxy's own error is taken for an absence, and a session that has ended asks for a sign-in", async () => {
    const { sessions, host, url, page, start } = await hosted();
    await start();
    await page.goto(url + address("task", "ours"));
    await isLive(page);
    await page.getByRole("textbox", { name: "Signal" }).fill("news");
    host.down();
    await button(page, "Send signal").click();
    await page.locator(".outcome").getByText("a proxy answered 502").waitFor();
    host.up();
    await isLive(page);
    await button(page, "Send signal").click();
    await texts(headline(page)).toEqual(["The signal was sent."]);

    await page.locator("h1").click();
    sessions.clear();
    await page.keyboard.press("r");
    await page.getByText("sign in there and reload").waitFor();
  });
});
