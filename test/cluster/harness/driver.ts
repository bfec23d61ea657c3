import type { TestContext } from "vitest";
import { podTemplate } from "../../../examples/kubernetes/sandbox.ts";
import type { Driver } from "../../../src/drivers/driver.ts";
import { type KubernetesDriverOptions, kubernetesDriver } from "../../../src/drivers/kubernetes/index.ts";
import { DriverProbe } from "../../../src/testing/driver-probe.ts";
import { supervisorKubeconfig } from "./example.ts";
import { images } from "./layout.ts";

/** Long enough for a pod to start while the machine is busy. */
export const callMs = 60_000;

/** The example's driver, with our image and the supervisors' rights. The options are plain JSON. */
export async function driverOptions(changes: KubernetesDriverOptions = {}): Promise<KubernetesDriverOptions> {
  const kubeconfig = changes.kubeconfig ?? (await supervisorKubeconfig());
  return { kubeconfig, podTemplate, defaults: { image: images.sandbox }, ...changes };
}

export const driverWith = async (changes?: KubernetesDriverOptions): Promise<Driver> =>
  kubernetesDriver(await driverOptions(changes));

/** The example's pod template, with more in its `spec`. */
export const withPodSpec = (spec: object): KubernetesDriverOptions => ({
  podTemplate: { ...podTemplate, spec: { ...podTemplate.spec, ...spec } },
});

/** A probe whose resources go when the test ends. */
export async function probeWith(
  { onTestFinished }: TestContext,
  changes?: KubernetesDriverOptions,
): Promise<DriverProbe> {
  const probe = new DriverProbe(await driverWith(changes), { callMs });
  onTestFinished(() => probe.cleanUp());
  return probe;
}
