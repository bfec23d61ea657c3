import { mkdirSync } from "node:fs";
import { kubectl } from "./access.ts";
import { startControlPlane } from "./control-plane.ts";
import { run, signalDaemon } from "./daemons.ts";
import { example, newNamespace, probes, role, roleIsInForce, sandboxes } from "./example.ts";
import { home, logs, nodeAddress, serviceAddress } from "./layout.ts";
import { removeContainers, startKubelet, startRuntime } from "./node.ts";
import { startProvisioner } from "./volumes.ts";

/** Starts the one cluster that all its tests share, with the example's namespaces and role. */
export default async function setup(): Promise<() => Promise<void>> {
  if (!process.env.MOORLINE_PRIVATE_MACHINE)
    throw new Error("This would change the machine; run: npm run test:cluster");
  for (const directory of [home, logs]) mkdirSync(directory, { recursive: true });
  for (const address of [nodeAddress, serviceAddress])
    await run("ip", ["address", "add", `${address}/32`, "dev", "lo"]);

  await Promise.all([startControlPlane(), startRuntime()]);
  const [stopProvisioner] = await Promise.all([
    startProvisioner(),
    startKubelet(),
    kubectl(["apply", "--filename", example("namespaces.yaml"), "--filename", example("rbac.yaml")]).then(() =>
      Promise.all([roleIsInForce(sandboxes), newNamespace(role.rules, probes)]),
    ),
  ]);
  return async () => {
    await stopProvisioner();
    // Or it would start them again.
    signalDaemon("kubelet", "SIGSTOP");
    await removeContainers();
  };
}
