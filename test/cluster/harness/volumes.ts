// A provisioner, as a cloud would have. Kubernetes binds what it makes, mounts it, and says when it may go.
import { mkdir, rmdir } from "node:fs/promises";
import { join } from "node:path";
import {
  type KubernetesListObject,
  makeInformer,
  type V1PersistentVolume,
  type V1PersistentVolumeClaim,
} from "@kubernetes/client-node";
import { admin, apply, clientOf } from "./access.ts";
import { run } from "./daemons.ts";
import { adminKubeconfig, nodeName, volumes } from "./layout.ts";

const provisioner = "moorline.test/tmpfs";

const storageClass = {
  apiVersion: "storage.k8s.io/v1",
  kind: "StorageClass",
  metadata: { name: "standard", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
  provisioner,
  volumeBindingMode: "WaitForFirstConsumer",
};

const bytesIn = (quantity: string): number => {
  const [, count, unit = "", binary] = /^(\d+)([kKMGT])?(i)?$/.exec(quantity) ?? [];
  return Number(count) * (binary ? 1024 : 1000) ** " KMGT".indexOf(unit.toUpperCase());
};

async function provide({ metadata: { namespace, name, uid } = {}, spec = {} }: V1PersistentVolumeClaim): Promise<void> {
  const path = join(volumes, `pvc-${uid}`);
  const storage = spec.resources?.requests?.storage ?? "";
  await mkdir(path, { recursive: true });
  // Owned by root and closed to others, like a new disk. It really fills up.
  await run("mount", ["-t", "tmpfs", "-o", `size=${bytesIn(storage)},mode=755`, "tmpfs", path]);
  const onNode = { matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values: [nodeName] }] };
  await admin().createPersistentVolume({
    body: {
      metadata: { name: `pvc-${uid}`, annotations: { "pv.kubernetes.io/provisioned-by": provisioner } },
      spec: {
        claimRef: { namespace, name, uid },
        capacity: { storage },
        accessModes: spec.accessModes,
        storageClassName: spec.storageClassName,
        persistentVolumeReclaimPolicy: "Delete",
        local: { path },
        nodeAffinity: { required: { nodeSelectorTerms: [onNode] } },
      },
    },
  });
}

async function reclaim({ metadata: { name = "" } = {} }: V1PersistentVolume): Promise<void> {
  await run("umount", [join(volumes, name)]);
  await rmdir(join(volumes, name));
  await admin().deletePersistentVolume({ name });
}

/** Acts once on each object that comes to be due. */
async function follow<Item extends V1PersistentVolume | V1PersistentVolumeClaim>(
  path: string,
  list: () => Promise<KubernetesListObject<Item>>,
  isDue: (item: Item) => boolean,
  act: (item: Item) => Promise<void>,
): Promise<() => Promise<void>> {
  const seen = new Set<string | undefined>();
  function consider(item: Item): void {
    if (!isDue(item) || seen.has(item.metadata?.uid)) return;
    seen.add(item.metadata?.uid);
    act(item).catch((error: unknown) => console.error(`The provisioner failed on ${item.metadata?.name}`, error));
  }
  const informer = makeInformer(clientOf(adminKubeconfig), path, list);
  let isStopped = false;
  informer.on("add", consider);
  informer.on("update", consider);
  // The API server may be restarting.
  informer.on("error", () => setTimeout(() => void (isStopped || informer.start()), 500).unref());
  await informer.start();
  return () => {
    isStopped = true;
    return informer.stop();
  };
}

/** Makes the default storage class, and serves it until the result is called. */
export async function startProvisioner(): Promise<() => Promise<unknown>> {
  await apply(storageClass);
  const stops = [
    await follow<V1PersistentVolumeClaim>(
      "/api/v1/persistentvolumeclaims",
      () => admin().listPersistentVolumeClaimForAllNamespaces(),
      ({ metadata }) => metadata?.annotations?.["volume.kubernetes.io/storage-provisioner"] === provisioner,
      provide,
    ),
    await follow<V1PersistentVolume>(
      "/api/v1/persistentvolumes",
      () => admin().listPersistentVolume(),
      ({ status }) => status?.phase === "Released",
      reclaim,
    ),
  ];
  return () => Promise.all(stops.map((stop) => stop()));
}
