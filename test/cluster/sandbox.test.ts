import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { labelKeys, type ResourceCall } from "../../src/drivers/driver.ts";
import { placeOf } from "../../src/drivers/kubernetes/claim.ts";
import { execute, printed, sh } from "../../src/testing/exec-probe.ts";
import { expectOrphansSwept } from "../drivers/support/orphans.ts";
import { reasonOf } from "../drivers/support/probe.ts";
import { admin, apply, kubectl } from "./harness/access.ts";
import { until } from "./harness/daemons.ts";
import { driverWith, probeWith, withPodSpec } from "./harness/driver.ts";
import { leftIn, newNamespace, probes } from "./harness/example.ts";
import { adminKubeconfig, images, volumes } from "./harness/layout.ts";

const podOf = ({ ref }: ResourceCall) => admin().readNamespacedPod(placeOf(ref));

describe.concurrent("a sandbox", () => {
  test("has a volume that is bound, outlasts its pod, and goes when it is destroyed", async (context) => {
    const { namespace, kubeconfig } = await newNamespace();
    const probe = await probeWith(context, { kubeconfig });
    const call = await probe.acquire();
    const { name } = placeOf(call().ref);
    const { spec } = await admin().readNamespacedPersistentVolumeClaim({ namespace, name });
    const volume = join(volumes, spec!.volumeName!);
    await printed(probe, call(), ": >~/note");
    expect(await leftIn(namespace)).toEqual([`claim/${name}`, `pod/${name}`, `volume/${name}`]);

    await probe.driver.stop(call());
    expect([await leftIn(namespace), existsSync(join(volume, "note"))]).toEqual([
      [`claim/${name}`, `volume/${name}`],
      true,
    ]);
    await probe.driver.destroy(call());
    await until("the volume to go", async () => (await leftIn(namespace)).length === 0);
    expect(existsSync(volume)).toBe(false);
  });

  test("has no service account's token, and no services in its environment", async (context) => {
    const probe = await probeWith(context);
    const call = await probe.acquire();
    expect(await printed(probe, call(), "id -u; grep -c serviceaccount /proc/mounts")).toBe("1000\n0\n");
    expect((await podOf(call())).spec).toMatchObject({ enableServiceLinks: false, volumes: [{ name: "sandbox" }] });
  });

  test("needs no template where the namespace allows root", async (context) => {
    const probe = await probeWith(context, { kubeconfig: adminKubeconfig, podTemplate: {} });
    const call = await probe.acquire();
    expect(call().ref).toMatch(/^default\//);
    const script = "id -u; pwd; grep NoNewPrivs /proc/self/status";
    expect(await printed(probe, call(), script)).toBe("0\n/sandbox\nNoNewPrivs:\t1\n");
  });

  test("takes the templates, and the lease's spec over them, on a resume too", async (context) => {
    const securityContext = { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } };
    const resources = { requests: { cpu: "5m" }, limits: { memory: "1Gi" } };
    const { podTemplate } = withPodSpec({
      containers: [
        { name: "helper", image: images.busybox, securityContext },
        { name: "sandbox", image: images.sandbox, env: [{ name: "WORD", value: "given" }], securityContext, resources },
      ],
      terminationGracePeriodSeconds: 1,
    });
    const metadata = { labels: { team: "agents" }, annotations: { note: "kept" } };
    const options = { defaults: {}, podTemplate: { ...podTemplate, metadata }, volumeClaimTemplate: { metadata } };
    const probe = await probeWith(context, options);
    const spec = { image: images.busybox, memoryBytes: 64 * 2 ** 20, storageBytes: 2 ** 20 };
    const call = await probe.acquire(probe.request({ spec }));
    await probe.driver.stop(call());
    await (await driverWith(options)).resume(call());

    const limits = { memory: String(spec.memoryBytes) };
    const containers = [
      { image: images.busybox, resources: { limits, requests: { cpu: "5m", ...limits } } },
      { name: "helper" },
    ];
    expect(await podOf(call())).toMatchObject({ metadata, spec: { containers } });
    expect(await admin().readNamespacedPersistentVolumeClaim(placeOf(call().ref))).toMatchObject({ metadata });
    const { stdout, stderr } = await execute(probe, call(), sh("echo $WORD; dd if=/dev/zero of=big bs=1M count=2"));
    expect([String(stdout), String(stderr)]).toEqual(["given\n", expect.stringContaining("No space left")]);
  });

  test("is one, however many nodes acquire, stop, resume or destroy it at once", async (context) => {
    const { namespace, kubeconfig } = await newNamespace();
    const probe = await probeWith(context, { kubeconfig });
    const nodes = await Promise.all([1, 2, 3].map(() => driverWith({ kubeconfig })));
    const request = probe.request();
    const [call, ...repeats] = await Promise.all([
      probe.acquire(request),
      ...nodes.map((node) => node.acquire(request)),
    ]);
    expect(repeats).toEqual(nodes.map(() => ({ ref: call().ref })));
    expect(await Promise.all(nodes.map((node) => node.stop(call())))).toEqual(nodes.map(() => "stopped"));
    const resumed = await Promise.all(nodes.map((node) => node.resume(call({ generation: 2 }))));
    expect([resumed, (await leftIn(namespace)).length]).toEqual([nodes.map(() => "running"), 3]);
    expect(await Promise.all(nodes.map((node) => node.destroy(call({ generation: 2 }))))).toContain("destroyed");
    await until("all of it to go", async () => (await leftIn(namespace)).length === 0);
  });

  test("is found by labels that Kubernetes would refuse, and is closed to another tenant", async (context) => {
    const probe = await probeWith(context);
    const request = probe.request({ tenant: `é, or=${"x".repeat(80)}`, lease: "_A.b-" });
    const call = await probe.acquire(request);
    expect(await probe.list(request.labels)).toMatchObject([{ ref: call().ref, labels: request.labels }]);
    expect(await probe.list({ ...request.labels, [labelKeys.tenant]: "é" })).toEqual([]);
    const foreign = call({ tenant: "other", generation: 9 });
    for (const method of ["stop", "resume", "destroy"] as const) {
      expect(await reasonOf(probe.driver[method](foreign))).toBe("invalid_spec");
    }
    expect(await reasonOf(probe.exec(foreign, ["true"]))).toBe("invalid_spec");
    expect(await probe.driver.inspect(call())).toBe("running");
  });

  test("is never a claim that somebody else made", async (context) => {
    const place = { namespace: probes, name: "database" };
    const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } };
    await apply({ apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: place, spec });
    const probe = await probeWith(context);
    const call = { ...probe.request(), ref: `${probes}/database` };
    for (const method of ["resume", "destroy"] as const)
      expect(await reasonOf(probe.driver[method](call))).toBe("invalid_spec");
    expect((await admin().deleteNamespacedPersistentVolumeClaim(place)).metadata?.annotations).toBeUndefined();
  });
});

describe.concurrent("a sandbox is stopped, and resumes with its files, once its pod", () => {
  const endings: Record<string, (call: ResourceCall) => Promise<unknown>> = {
    "is deleted": ({ ref }) => admin().deleteNamespacedPod(placeOf(ref)),
    "is evicted, as by a drain": ({ ref }) =>
      admin().createNamespacedPodEviction({ ...placeOf(ref), body: { metadata: placeOf(ref) } }),
    "is failed by its node": ({ ref }) =>
      kubectl(["patch", "pod", placeOf(ref).name, "-n", probes, "-p", '{"spec": {"activeDeadlineSeconds": 1}}']),
    "loses its first process": ({ ref }) =>
      kubectl(["exec", placeOf(ref).name, "-n", probes, "--", "kill", "1"]).catch(() => {}),
  };

  test.for(Object.keys(endings))("%s", async (ending, context) => {
    const probe = await probeWith(context);
    const call = await probe.acquire();
    await printed(probe, call(), "echo kept >note; : >/tmp/lost");
    await endings[ending]!(call());
    await until("it to be stopped", async () => (await probe.driver.inspect(call())) === "stopped");
    await reasonOf(probe.exec(call(), ["true"]));
    expect(await probe.driver.resume(call())).toBe("running");
    expect(await printed(probe, call(), "cat note; ls /tmp")).toBe("kept\n");
  });
});

test.concurrent("a claim that a person deletes serves until its pod stops, and is then gone", async (context) => {
  const probe = await probeWith(context);
  const call = await probe.acquire();
  await admin().deleteNamespacedPersistentVolumeClaim(placeOf(call().ref));
  expect([await probe.driver.inspect(call()), await printed(probe, call(), "echo here")]).toEqual([
    "running",
    "here\n",
  ]);
  expect(await probe.driver.stop(call())).toBe("gone");
});

test("gc sweeps orphaned claims and their pods", async () => expectOrphansSwept(await driverWith()));
