import { expect, test } from "vitest";
import { createMoorline } from "../../src/index.ts";
import { scratch } from "../drivers/support/probe.ts";
import { admin, kubectl } from "./harness/access.ts";
import { until } from "./harness/daemons.ts";
import { example, leftIn, sandboxes } from "./harness/example.ts";
import { images } from "./harness/layout.ts";
import { deleteSupervisor, deploySupervisors, readySupervisors } from "./harness/supervisors.ts";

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

test("its supervisors serve in pods, and a lease is settled by others than the ones that acquired it", async (context) => {
  const { databaseUrl } = await deploySupervisors(context);
  const first = await readySupervisors();
  const moorline = await createMoorline({ databaseUrl, supervise: false, dataDir: scratch() });
  context.onTestFinished(() => moorline.close());

  const leases = [{ driver: "kubernetes", spec: { image: images.sandbox } }];
  const { runId } = await moorline.runs.start({ taskId: "t", leases, disposition: "destroy" });
  const [lease] = (await moorline.waitFor({ kind: "run", id: runId, status: "running" })).leases;
  const name = lease!.ref!.replace(`${sandboxes}/`, "");
  expect(await admin().readNamespacedPod({ namespace: sandboxes, name })).toMatchObject({
    status: { phase: "Running" },
  });

  await Promise.all(first.map(deleteSupervisor));
  const [next] = await readySupervisors(...first);
  await moorline.runs.complete({ runId, verdict: "done" });
  expect(await moorline.waitFor({ kind: "lease", id: lease!.id, status: "released" })).toMatchObject({
    resource: "destroyed",
  });
  await until("the volume to go", async () => !(await leftIn(sandboxes)).some((left) => left.endsWith(name)));

  const doctor = [
    "/app/node_modules/.bin/moorline",
    "doctor",
    "--config=/etc/moorline/moorline.config.ts",
    "--data-dir=/tmp/moorline",
  ];
  expect(await kubectl(["exec", "-n", "moorline", next!.name, "--", ...doctor])).toMatch(/ok +driver kubernetes/);
});
