// Against `moorline serve` in a process of its own.
import { existsSync } from "node:fs";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { agent as exampleAgent } from "../../src/demo/installation.ts";
import { quote } from "../../src/shell.ts";
import { Shell, type Started } from "../cli/program.ts";
import { freshDatabase } from "../support/database.ts";
import { makeProject } from "../support/git.ts";
import * as browser from "./browser.ts";
import { address, badges, button, fact, headline, isLive, link, region, texts } from "./browser.ts";

browser.sharingBrowser();

const dataDir = "our data";
const here = `--data-dir ${quote(dataDir)}`;
let shell: Shell;
let supervisor: Started;

beforeAll(async () => {
  shell = new Shell({ MOORLINE_DATABASE_URL: await freshDatabase() });
  supervisor = await shell.serve(here);
});
afterAll(() => shell.close());

async function open(search = "", screen = {}) {
  const { url, token } = shell.connection(dataDir);
  const page = await browser.openWindow(url, { ...screen, permissions: ["clipboard-read", "clipboard-write"] });
  await page.clock.install();
  await page.goto(`${url}/${search}#token=${token}`);
  await isLive(page);
  return { page, go: (kind: string, id: string) => page.goto(`${url}/${search}${address(kind, id)}`) };
}

async function api<Answer = { runId: string }>(route: string, input?: object, tenant = "default"): Promise<Answer> {
  const { url, token } = shell.connection(dataDir);
  const headers = { authorization: `Bearer ${token}`, "moorline-tenant": encodeURIComponent(tenant) };
  const response = await fetch(`${url}/api/${route}`, {
    headers,
    ...(input && { method: "POST", body: JSON.stringify(input) }),
  });
  expect(response.status).toBe(200);
  return (await response.json()) as Answer;
}

test.for([
  { name: "laptop", screen: {} },
  { name: "phone", screen: browser.phone },
])("an agent's task is followed from its start to its cleanup, on a $name", async ({ name, screen }) => {
  const { repository } = makeProject();
  const { page } = await open("", screen);
  const prompt = [
    "edit a.txt uno",
    'tool set_task_monitor {"idempotencyKey":"ci","monitor":{"nextCheckAt":"{{now+3600000}}","notes":"Look at CI"}}',
    'tool complete_run {"verdict":"yielded"}',
    "on-wake say CI has passed, so I am done.",
    'on-wake tool complete_run {"verdict":"done"}',
  ].join("\n");
  const flags = `--repo ${quote(repository)} --acp --permissions ask --prompt ${quote(prompt)}`;
  await shell.json(`run ${here} --task ${name} ${flags} -- ${exampleAgent.map(quote).join(" ")}`);

  await link(region(page, "Approval"), name).click();
  await page.locator("blockquote").getByText("edit a.txt uno").waitFor();
  await texts(region(page, "Approval").locator(".hunk > div")).toEqual(["one", "uno"]);
  await button(page, "Approve").click();
  await texts(fact(region(page, "Monitor"), "Notes")).toEqual(["Look at CI"]);
  const path = await fact(region(page, "Checkout"), "Path").locator("code").innerText();

  await page.getByRole("textbox", { name: "Signal" }).fill("CI is green");
  await button(page, "Send signal").click();
  await page.locator(".conversation > .said").getByText("CI has passed, so I am done.").waitFor();
  await texts(badges(page)).toEqual(["done"]);
  await texts(page.locator(".signals .badge")).toEqual(["read"]);

  await link(page, "Changes").click();
  await page.locator(".added").getByText("uno", { exact: true }).waitFor();
  await link(page, "Work").click();
  await button(region(page, "Checkout"), "Discard").click();
  await page.locator(".lost").getByText("a.txt").waitFor();
  await button(page, "Discard workspace").click();
  await texts(region(page, "Checkout").locator(".badge")).toEqual(["removed"]);
  expect(existsSync(path)).toBe(false);
});

test("a copied command acts on the tenant and the supervisor that are shown", async () => {
  const [taskId, tenant] = ["-it's $HOME", "acme & co"];
  const owner = async (of: string) => {
    const task = await api<{ ownerRunId: string }>(
      `explain?${new URLSearchParams({ kind: "task", id: taskId })}`,
      undefined,
      of,
    );
    return task.ownerRunId;
  };
  const start = async (of: string) => (await api("runs/start", { taskId }, of)).runId;
  const [theirs, , , next] = [await start("default"), await start("default"), await start(tenant), await start(tenant)];
  const { page, go } = await open(`?${new URLSearchParams({ tenant })}`);
  await go("run", next);
  await button(region(page, "Waiting"), "Copy").click();
  await button(page, "Copied").waitFor();

  await shell.text(`sh -c ${quote(`cd / && ${await page.evaluate<string>("navigator.clipboard.readText()")}`)}`);
  await texts(badges(page)).toEqual(["running"]);
  expect([await owner("default"), await owner(tenant)]).toEqual([theirs, next]);
});

test("a frozen supervisor shows as pending, then as a timeout and Reconnecting", async () => {
  const { runId } = await api("runs/start", { taskId: "frozen" });
  const { page, go } = await open();
  await go("run", runId);
  await button(page, "Cancel").click();
  const thaw = () => void supervisor.child.kill("SIGCONT");
  onTestFinished(thaw);
  supervisor.child.kill("SIGSTOP");
  await button(page, "Cancel run").click();
  await texts(headline(page)).toEqual(["Cancel is pending…"]);

  await page.clock.fastForward(10_000);
  await page.locator(".outcome").getByText("did not answer within 10 s").waitFor();
  await page.clock.fastForward(3000);
  await page.getByText("Reconnecting").waitFor();

  thaw();
  await isLive(page);
  await texts(page.locator(".outcome")).toEqual([expect.stringMatching(/^Cancel was not done.*answering again/)]);
  await texts(badges(page)).toEqual(["running"]);
});

test("and as Reconnecting even if nobody acts", async () => {
  const { page } = await open();
  await page.getByText("Nothing is stuck").waitFor();
  onTestFinished(() => void supervisor.child.kill("SIGCONT"));
  supervisor.child.kill("SIGSTOP");
  await page.clock.fastForward(35_000);
  await texts(page.locator(".connection")).toEqual(["Reconnecting"]);
});
