import { expect, test } from "vitest";
import { createMoorline } from "../../src/index.ts";
import { scratch } from "../drivers/support/probe.ts";
import { playStory, type StorySupervisor } from "../remote/story.ts";
import { kubectl } from "./harness/access.ts";
import { example, leftIn, sandboxes } from "./harness/example.ts";
import { images } from "./harness/layout.ts";
import { gitServer } from "./harness/servers.ts";
import { deploySupervisors, hostOf, killSupervisor, readySupervisors, type Supervisor } from "./harness/supervisors.ts";

async function inStory(supervisor: Supervisor): Promise<StorySupervisor> {
  const own = await hostOf(supervisor);
  return { is: ({ host }) => host === own, discard: () => killSupervisor(supervisor) };
}

function doctorOn({ name }: Supervisor): Promise<string> {
  const flags = ["--config=/etc/moorline/moorline.config.ts", "--data-dir=/tmp/moorline"];
  return kubectl(["exec", "-n", "moorline", name, "--", "/app/node_modules/.bin/moorline", "doctor", ...flags]);
}

test("the API server accepts the example as it is, with no warning from Pod Security", async () => {
  // Enforcement is for pods, so a Deployment is only judged where the namespace asks for warnings.
  const label = ["label", "namespace", "moorline"];
  await kubectl([...label, "pod-security.kubernetes.io/warn=restricted"]);
  const accepted = await kubectl([
    "apply",
    "--kustomize",
    example("."),
    "--dry-run=server",
    "--validate=strict",
    "-o=name",
  ]);
  await kubectl([...label, "pod-security.kubernetes.io/warn-"]);
  expect(accepted).toContain("deployment.apps/supervisor\n");
});

test("a task outlives its supervisor, its pod and its volume, in the example's deployment", async (context) => {
  await playStory(async (project) => {
    const { databaseUrl } = await deploySupervisors(context);
    const supervisors = await Promise.all((await readySupervisors(2)).map(inStory));
    const client = await createMoorline({ databaseUrl, supervise: false, dataDir: scratch() });
    context.onTestFinished(() => client.close());
    return {
      client,
      databaseUrl,
      supervisors,
      lease: { driver: "kubernetes", spec: { image: images.sandbox } },
      repository: `${await gitServer(context, project.root)}/origin.git`,
      left: () => leftIn(sandboxes),
    };
  });
  const [survivor] = await readySupervisors(1);
  expect(await doctorOn(survivor!)).toMatch(/ok +driver kubernetes/);
});
