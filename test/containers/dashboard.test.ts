import Docker from "dockerode";
import { expect, inject, test } from "vitest";
import { onlySocket } from "../../src/drivers/docker/engine.ts";
import { dockerDriver } from "../../src/drivers/docker/index.ts";
import { badges, button, fact, headline, link, sharingBrowser, signIn, texts } from "../dashboard/browser.ts";
import { scratch } from "../drivers/support/probe.ts";
import { startKit } from "../support/kit.ts";

sharingBrowser();

const { socketPath, image } = inject("engine");
const docker = new Docker(onlySocket(socketPath));

test("in the dashboard, Cancel stops a run's container and Discard destroys it", async () => {
  const driver = dockerDriver({ socketPath, stateDirectory: scratch(), defaults: { image, network: "none" } });
  const { moorline } = await startKit({ drivers: [driver] });
  const { runId } = await moorline.runs.start({
    taskId: "t",
    command: ["sh", "-c", "echo at work; sleep 600"],
    leases: [{ driver: "docker", policy: "reuse_by_environment" }],
  });
  const { page, go } = await signIn(moorline);
  await go("task", "t");
  await page.locator(".log").getByText("at work").waitFor();
  const { ref } = (await moorline.explain({ kind: "run", id: runId })).leases[0]!;
  const container = docker.getContainer(ref!);
  expect((await container.inspect()).State.Running).toBe(true);

  await button(page, "Cancel").click();
  await button(page, "Cancel run").click();
  await texts(headline(page)).toEqual(["The run has ended as cancelled."]);
  await link(page, "docker sandbox").click();
  await texts(badges(page)).toContain("stopped");
  expect((await container.inspect()).State.Running).toBe(false);

  await button(page, "Discard").click();
  await texts(fact(page.getByRole("dialog"), "Sandbox")).toEqual([ref]);
  await button(page, "Discard lease").click();
  await texts(headline(page).last()).toEqual(["Discard worked: the lease is destroyed."]);
  await expect(container.inspect()).rejects.toMatchObject({ statusCode: 404 });
});
