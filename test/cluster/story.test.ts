import { test } from "vitest";
import { createMoorline } from "../../src/index.ts";
import { scratch } from "../drivers/support/probe.ts";
import { playStory, type StorySupervisor } from "../remote/story.ts";
import { leftIn, sandboxes } from "./harness/example.ts";
import { images } from "./harness/layout.ts";
import { gitServer } from "./harness/servers.ts";
import { deploySupervisors, hostOf, killSupervisor, readySupervisors, type Supervisor } from "./harness/supervisors.ts";

async function inStory(supervisor: Supervisor): Promise<StorySupervisor> {
  const own = await hostOf(supervisor);
  return { is: ({ host }) => host === own, discard: () => killSupervisor(supervisor) };
}

test("a task outlives its supervisor, its pod and its volume", (context) =>
  playStory(async (project) => {
    const ofOtherTests = await leftIn(sandboxes);
    const { databaseUrl } = await deploySupervisors(context);
    const supervisors = await Promise.all((await readySupervisors()).map(inStory));
    const client = await createMoorline({ databaseUrl, supervise: false, dataDir: scratch() });
    context.onTestFinished(() => client.close());
    return {
      client,
      database: { databaseUrl, schema: "moorline" },
      supervisors,
      lease: { driver: "kubernetes", spec: { image: images.sandbox } },
      repository: `${await gitServer(context, project.root)}/origin.git`,
      left: async () => (await leftIn(sandboxes)).filter((name) => !ofOtherTests.includes(name)),
    };
  }));
