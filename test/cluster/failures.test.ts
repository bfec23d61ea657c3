import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { describe, expect, type TestContext, test } from "vitest";
import { podTemplate } from "../../examples/kubernetes/sandbox.ts";
import { placeOf } from "../../src/drivers/kubernetes/claim.ts";
import type { KubernetesDriverOptions } from "../../src/drivers/kubernetes/index.ts";
import { printed } from "../../src/testing/exec-probe.ts";
import { reasonOf } from "../drivers/support/probe.ts";
import { admin, apply, kubectl, writeKubeconfig } from "./harness/access.ts";
import { until, writeConfig } from "./harness/daemons.ts";
import { probeWith, withPodSpec } from "./harness/driver.ts";
import { leftIn, newNamespace, supervisorKubeconfig } from "./harness/example.ts";
import { adminKubeconfig, images } from "./harness/layout.ts";

interface Attempt {
  readonly options?: KubernetesDriverOptions;
  readonly spec?: Record<string, unknown>;
  /** Added to the namespace. */
  readonly quota?: Record<string, string>;
  /** For what the driver waits out. */
  readonly callMs?: number;
}

const withSandbox = (container: object) =>
  withPodSpec({ containers: [{ ...(podTemplate.spec as { containers: object[] }).containers[0], ...container }] });

async function setQuota(namespace: string, hard: Record<string, string>): Promise<void> {
  await apply({ apiVersion: "v1", kind: "ResourceQuota", metadata: { namespace, name: "quota" }, spec: { hard } });
  await until("the quota", async () => {
    const { status } = await admin().readNamespacedResourceQuota({ namespace, name: "quota" });
    return Object.entries(hard).every(([key, value]) => status?.hard?.[key] === value && status.used?.[key]);
  });
}

/** Why an acquire fails. It must leave nothing, since nobody sweeps up after a refusal. */
async function refusal(context: TestContext, { options, spec = {}, quota, callMs = 60_000 }: Attempt): Promise<string> {
  const { namespace, kubeconfig } = await newNamespace();
  if (quota) await setQuota(namespace, quota);
  const probe = await probeWith(context, { ...options, kubeconfig });
  const reason = await reasonOf(probe.acquire(probe.request({ spec, deadline: Date.now() + callMs })), namespace);
  expect((await leftIn(namespace)).filter((left) => !left.startsWith("volume/"))).toEqual([]);
  await until("the volume to go", async () => (await leftIn(namespace)).length === 0);
  return reason;
}

/** The name of an image at a registry that answers everything with this status. */
async function imageAnswering({ onTestFinished }: TestContext, status: number): Promise<string> {
  const registry = createServer((_request, response) => response.writeHead(status).end());
  await once(registry.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => registry.close().closeAllConnections());
  return `localhost:${(registry.address() as AddressInfo).port}/agent:1`;
}

describe.concurrent("an acquire fails, and leaves nothing,", () => {
  test.for<[string, string, Attempt]>([
    ["capacity", "if no node has room", { spec: { cpus: 1000 }, callMs: 12_000 }],
    ["capacity", "if no node matches", { options: withPodSpec({ nodeSelector: { gpu: "yes" } }), callMs: 12_000 }],
    [
      "capacity",
      "if its volume is never made",
      { options: { volumeClaimTemplate: { spec: { storageClassName: "missing" } } }, callMs: 12_000 },
    ],
    ["capacity", "if the quota has no pod left", { quota: { pods: "0" } }],
    ["capacity", "if the quota has no claim left", { quota: { persistentvolumeclaims: "0" } }],
    ["capacity", "if the quota has too little storage", { quota: { "requests.storage": "1Gi" } }],
    ["invalid_spec", "if the quota wants limits that it lacks", { quota: { "limits.cpu": "1" } }],
    ["invalid_spec", "if the template breaks Pod Security", { options: withPodSpec({ hostPID: true }) }],
    ["invalid_spec", "if the template has a misspelt field", { options: withPodSpec({ nodeSelecter: {} }) }],
    ["invalid_spec", "if the claim's template has one", { options: { volumeClaimTemplate: { spec: { class: "a" } } } }],
    ["invalid_spec", "if the image has no shell", { spec: { image: images.withoutShell } }],
    [
      "invalid_spec",
      "if the image's user is root, and may not be",
      { options: withPodSpec({ securityContext: { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } } }) },
    ],
    ["not_found", "if the template's account is missing", { options: withPodSpec({ serviceAccountName: "missing" }) }],
    ["not_found", "if its runtime class is missing", { options: withPodSpec({ runtimeClassName: "missing" }) }],
    [
      "not_found",
      "if its secret is missing",
      { options: withSandbox({ envFrom: [{ secretRef: { name: "missing" } }] }) },
    ],
    ["image_missing", "if the image's name is not valid", { spec: { image: "Not/Valid" } }],
    [
      "image_missing",
      "if the image is absent, and may not be pulled",
      { spec: { image: "moorline.test/absent:1" }, options: withSandbox({ imagePullPolicy: "Never" }) },
    ],
  ])("as %s %s", async ([reason, , attempt], context) => {
    expect(await refusal(context, attempt)).toBe(reason);
  });

  test.for([
    ["unavailable", 503],
    ["image_missing", 404],
    ["image_missing", 403],
  ] as const)("as %s if the registry answers %d", async ([reason, status], context) => {
    const spec = { image: await imageAnswering(context, status) };
    expect(await refusal(context, { spec, ...(status === 503 && { callMs: 25_000 }) })).toBe(reason);
  });
});

describe.concurrent("a full quota", () => {
  test("does not refuse the repeat of the acquire that filled it", async (context) => {
    const { namespace, kubeconfig } = await newNamespace();
    await setQuota(namespace, { pods: "1", persistentvolumeclaims: "1" });
    const probe = await probeWith(context, { kubeconfig });
    const request = probe.request();
    expect((await probe.acquire(request))().ref).toBe((await probe.acquire(request))().ref);
  });

  test("keeps a stopped sandbox's files, from a resume and from a late acquire alike", async (context) => {
    const { namespace, kubeconfig } = await newNamespace();
    const probe = await probeWith(context, { kubeconfig });
    const request = probe.request();
    const call = await probe.acquire(request);
    await printed(probe, call(), "echo kept >note");
    await probe.driver.stop(call());
    await setQuota(namespace, { pods: "0" });
    expect(await reasonOf(probe.driver.resume(call()))).toBe("capacity");
    expect(await reasonOf(probe.driver.acquire(request))).toBe("outcome_unknown");
    expect(await probe.driver.inspect(call())).toBe("stopped");

    await setQuota(namespace, { pods: "1" });
    expect(await probe.driver.resume(call())).toBe("running");
    expect(await printed(probe, call(), "cat note")).toBe("kept\n");
  });
});

test.concurrent("a pod that waits for a node is left for an autoscaler to see, and runs once there is one", async (context) => {
  const { namespace, kubeconfig } = await newNamespace();
  const probe = await probeWith(context, { ...withPodSpec({ nodeSelector: { [namespace]: "yes" } }), kubeconfig });
  const acquiring = probe.acquire();
  await until("the scheduler's refusal", async () => {
    const [pod] = (await admin().listNamespacedPod({ namespace })).items;
    return pod?.status?.conditions?.some(({ reason }) => reason === "Unschedulable");
  });
  await apply({ apiVersion: "v1", kind: "Node", metadata: { name: "node", labels: { [namespace]: "yes" } } });
  expect(await probe.driver.inspect((await acquiring)())).toBe("running");
});

test.concurrent("a wrong token, or a namespace with no role, is unauthorized", async (context) => {
  for (const kubeconfig of [writeKubeconfig({ token: "a-wrong-token" }), await supervisorKubeconfig("default")]) {
    const probe = await probeWith(context, { kubeconfig });
    expect(await reasonOf(probe.acquire(), "a-wrong-token")).toBe("unauthorized");
    expect(await reasonOf(probe.list(), "a-wrong-token")).toBe("unauthorized");
  }
});

test.concurrent("a server whose certificate is not trusted is unauthorized", async (context) => {
  const withoutAuthority = readFileSync(await supervisorKubeconfig(), "utf8").replace(
    "certificate-authority",
    "unused",
  );
  const probe = await probeWith(context, { kubeconfig: writeConfig("distrusting.kubeconfig", withoutAuthority) });
  expect(await reasonOf(probe.list())).toBe("unauthorized");
});

test.concurrent("a namespace that does not exist is not found, by one who may know", async (context) => {
  const probe = await probeWith(context, { kubeconfig: adminKubeconfig, namespace: "missing" });
  expect(await reasonOf(probe.acquire())).toBe("not_found");
});

test.concurrent("a sandbox whose volume was taken away has failed, and can be destroyed", async (context) => {
  const probe = await probeWith(context);
  const call = await probe.acquire();
  await probe.driver.stop(call());
  const claim = () => admin().readNamespacedPersistentVolumeClaim(placeOf(call().ref));
  const name = (await claim()).spec!.volumeName!;
  await admin().deletePersistentVolume({ name });
  await kubectl(["patch", "persistentvolume", name, "--patch", '{"metadata": {"finalizers": null}}']);
  await until("the claim to be lost", async () => (await claim()).status?.phase === "Lost");
  expect(await reasonOf(probe.driver.resume(call()))).toBe("resource_failed");
  expect(await probe.driver.destroy(call())).toBe("destroyed");
});
