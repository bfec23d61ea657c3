// The example's two supervisors, in pods of the test cluster.
import { randomUUID } from "node:crypto";
import { cpSync, mkdirSync, mkdtempSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "vitest";
import type { ProcessIdentity } from "../../../src/machines/run/runner.ts";
import { findProcesses, signal } from "../../../src/process/end.ts";
import { admin, apply, kubectl } from "./access.ts";
import { until } from "./daemons.ts";
import { example } from "./example.ts";
import { home, images } from "./layout.ts";
import { databaseForPods } from "./servers.ts";

const namespace = "moorline";
const project = join(import.meta.dirname, "../../..");

/** A supervisor that is ready. `url` is its pod's. */
export interface Supervisor {
  readonly name: string;
  readonly url: string;
}

/** The example, with this checkout mounted in our image in place of the one that its Dockerfile would build. */
function overlay(): string {
  const directory = mkdtempSync(join(home, "overlay-"));
  cpSync(example("."), join(directory, "example"), { recursive: true });
  mkdirSync(join(directory, "app/node_modules/.bin"), { recursive: true });
  symlinkSync("/checkout/src/main.ts", join(directory, "app/node_modules/.bin/moorline"));
  // In a worktree, `node_modules` may be a link that leads out of the checkout.
  const modules = realpathSync(join(project, "node_modules"));
  const mounts = [
    { name: "checkout", path: project, mountPath: "/checkout" },
    { name: "modules", path: modules, mountPath: modules },
    { name: "app", path: join(directory, "app"), mountPath: "/app" },
  ];
  const volumeMounts = mounts.map(({ name, mountPath }) => ({ name, mountPath, readOnly: true }));
  const spec = {
    containers: [{ name: "supervisor", image: images.sandbox, volumeMounts }],
    volumes: mounts.map(({ name, path }) => ({ name, hostPath: { path } })),
  };
  const patches = [
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { namespace, name: "supervisor" },
      spec: { template: { spec } },
    },
    // Only for those mounts.
    {
      apiVersion: "v1",
      kind: "Namespace",
      metadata: { name: namespace, labels: { "pod-security.kubernetes.io/enforce": "privileged" } },
    },
  ].map((patch) => ({ patch: JSON.stringify(patch) }));
  writeFileSync(join(directory, "kustomization.yaml"), JSON.stringify({ resources: ["example"], patches }));
  return directory;
}

/** Waits until just so many supervisors are ready. */
export function readySupervisors(count: number): Promise<Supervisor[]> {
  return until("the supervisors", async () => {
    const ready = (await admin().listNamespacedPod({ namespace })).items
      .filter(({ metadata }) => !metadata?.deletionTimestamp)
      .filter(({ status }) => status?.containerStatuses?.[0]?.ready)
      .map(({ metadata, status }) => ({ name: metadata!.name!, url: `http://${status?.podIP}:7433` }));
    return ready.length === count ? ready : null;
  });
}

/** Deploys the example on a new database until the test ends. A lease's spec must name one of our `images`. */
export async function deploySupervisors(context: TestContext): Promise<{ token: string; databaseUrl: string }> {
  const [token, databaseUrl] = [randomUUID(), await databaseForPods(context)];
  const stringData = { MOORLINE_TOKEN: token, MOORLINE_DATABASE_URL: databaseUrl };
  await apply({ apiVersion: "v1", kind: "Secret", metadata: { namespace, name: "supervisor" }, stringData });
  await kubectl(["apply", "--kustomize", overlay()]);
  context.onTestFinished(async () => {
    await kubectl([
      "delete",
      "--ignore-not-found",
      "--filename",
      example("supervisors.yaml"),
      "--filename",
      example("sandboxes.yaml"),
    ]);
    await kubectl(["delete", "pods", "--all", "-n", namespace]);
    await kubectl(["apply", "--filename", example("namespaces.yaml")]);
  });
  return { token, databaseUrl };
}

/** Ends a supervisor with no chance to let its claims go, and returns once its pod has gone. None takes its place. */
export async function killSupervisor(supervisor: Supervisor): Promise<void> {
  // A replacement could adopt its runs, so the pods first lose their owners.
  for (const kind of ["deployments", "replicasets"]) {
    await kubectl(["delete", kind, "--all", "-n", namespace, "--cascade=orphan"]);
  }
  // Frozen, it cannot act on the TERM that comes before the KILL.
  const processes = findProcesses({ marker: { name: "HOSTNAME", value: supervisor.name } });
  if (processes.length === 0) throw new Error(`${supervisor.name} has no process.`);
  for (const each of processes) signal(each, "SIGSTOP");
  await admin().deleteNamespacedPod({ namespace, name: supervisor.name, gracePeriodSeconds: 1 });
  await until("its pod to go", async () =>
    (await admin().listNamespacedPod({ namespace })).items.every(({ metadata }) => metadata?.name !== supervisor.name),
  );
}

/** The `host` in the identities of its pod's processes, and so in its claims. */
export async function hostOf({ name }: Supervisor): Promise<ProcessIdentity["host"]> {
  const script = 'require("/checkout/src/process/identity.ts").self().host';
  return (await kubectl(["exec", "-n", namespace, name, "--", "node", "--print", script])).trim();
}
