// The claim and the pod of a lease: the host's template, then the lease's spec, then what the driver needs.
import { kubernetesLimits, limits } from "../../limits.ts";
import { type AcquireCall, DriverError } from "../driver.ts";
import { type Claim, requestNote, searchable } from "./claim.ts";
import type { KubernetesSpec } from "./options.ts";
import { sandboxName, type Templates } from "./templates.ts";

/** Where the volume is mounted. Processes start there. */
const directory = "/sandbox";

// Process 1 keeps the pod up, reaps orphans as it waits, and leaves at once when it is asked to.
const idle = "trap 'exit 0' TERM; while :; do sleep 86400 & wait $!; done";

export function claimFor(name: string, call: AcquireCall, spec: KubernetesSpec, templates: Templates): object {
  const { metadata, spec: given } = templates.volumeClaimTemplate;
  const storage = spec.storageBytes ?? given?.resources?.requests?.storage ?? kubernetesLimits.storageBytes;
  return {
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: {
      name,
      labels: { ...metadata?.labels, ...searchable(call.labels) },
      annotations: { ...metadata?.annotations, ...requestNote(call) },
    },
    spec: { accessModes: ["ReadWriteOnce"], ...given, resources: { ...given?.resources, requests: { storage } } },
  };
}

export function podFor({ name, uid, labels }: Claim, spec: KubernetesSpec, templates: Templates): object {
  const { metadata, spec: given } = templates.podTemplate;
  const others = given?.containers?.filter((container) => container.name !== sandboxName) ?? [];
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      name,
      labels: { ...metadata?.labels, ...searchable(labels) },
      annotations: metadata?.annotations,
      // Kubernetes then collects a pod that was made just as its claim was deleted.
      ownerReferences: [{ apiVersion: "v1", kind: "PersistentVolumeClaim", name, uid }],
    },
    spec: {
      terminationGracePeriodSeconds: limits.stopGraceMsMax / 1000,
      enableServiceLinks: false,
      ...given,
      restartPolicy: "Never",
      automountServiceAccountToken: false,
      containers: [containerFor(spec, templates), ...others],
      volumes: [{ name: sandboxName, persistentVolumeClaim: { claimName: name } }, ...(given?.volumes ?? [])],
    },
  };
}

export function containerFor(spec: KubernetesSpec, { podTemplate }: Templates): object {
  const given = podTemplate.spec?.containers?.find(({ name }) => name === sandboxName);
  const image = spec.image ?? given?.image;
  if (!image) throw new DriverError("invalid_spec", "No image is named; set one in the spec, defaults or template.");
  const asked = {
    ...(spec.cpus && { cpu: `${Math.max(1, Math.round(spec.cpus * 1000))}m` }),
    ...(spec.memoryBytes && { memory: spec.memoryBytes }),
  };
  const { env = [], volumeMounts = [], resources = {} } = given ?? {};
  return {
    name: sandboxName,
    securityContext: { allowPrivilegeEscalation: false },
    ...given,
    image,
    command: ["/bin/sh", "-c", idle],
    workingDir: directory,
    // An agent keeps its sessions and its login at home, and only the volume outlasts a stop.
    env: env.some(({ name }) => name === "HOME") ? env : [{ name: "HOME", value: directory }, ...env],
    volumeMounts: [{ name: sandboxName, mountPath: directory }, ...volumeMounts],
    resources: {
      ...resources,
      requests: { ...resources.requests, ...asked },
      limits: { ...resources.limits, ...asked },
    },
  };
}
