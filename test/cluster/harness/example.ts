// The cluster as examples/kubernetes sets it up. Tests of the driver log in as its supervisors do.
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { AuthorizationV1Api, loadAllYaml, type V1PolicyRule } from "@kubernetes/client-node";
import { admin, apply, clientOf, writeKubeconfig } from "./access.ts";
import { until } from "./daemons.ts";

export const example = (name: string): string => join(import.meta.dirname, "../../../examples/kubernetes", name);

/** The example's namespace, which only its supervisors use. */
export const sandboxes = "moorline-sandboxes";
/** One like it, which tests of the driver share. */
export const probes = "probes";

interface Manifest {
  readonly kind: string;
  readonly metadata: object;
  readonly rules?: readonly V1PolicyRule[];
}

function manifest(file: string, kind: string): Manifest {
  const all: Manifest[] = loadAllYaml(readFileSync(example(file), "utf8"));
  return all.findLast((item) => item.kind === kind)!;
}

export const role = manifest("rbac.yaml", "Role");

/** A token of the supervisors' service account. */
export async function supervisorToken(): Promise<string> {
  const request = { namespace: "moorline", name: "supervisor", body: { spec: { audiences: [] } } };
  return (await admin().createNamespacedServiceAccountToken(request)).status!.token!;
}

/** The path of a kubeconfig that logs in as the supervisors, to work in this namespace. */
export const supervisorKubeconfig = async (namespace = probes, port?: number): Promise<string> =>
  writeKubeconfig({ token: await supervisorToken(), namespace, port });

/** Waits until a new namespace admits pods, and the API server has heard of its role. */
export async function roleIsInForce(namespace: string): Promise<void> {
  const reviews = clientOf(await supervisorKubeconfig()).makeApiClient(AuthorizationV1Api);
  await until("the role", async () => {
    const { status } = await reviews.createSelfSubjectRulesReview({ body: { spec: { namespace } } });
    return status?.resourceRules.some(({ resources }) => resources?.includes("pods"));
  });
  await until("the default account", () => admin().readNamespacedServiceAccount({ namespace, name: "default" }));
}

/** Another namespace like the example's one for sandboxes, for a test that counts what is in it, or changes its rules. */
export async function newNamespace(
  rules = role.rules,
  namespace = `test-${randomBytes(4).toString("hex")}`,
): Promise<{ namespace: string; kubeconfig: string }> {
  const original = manifest("namespaces.yaml", "Namespace");
  const binding = manifest("rbac.yaml", "RoleBinding");
  await apply(
    { ...original, metadata: { ...original.metadata, name: namespace } },
    { ...role, metadata: { ...role.metadata, namespace }, rules },
    { ...binding, metadata: { ...binding.metadata, namespace } },
  );
  await roleIsInForce(namespace);
  return { namespace, kubeconfig: await supervisorKubeconfig(namespace) };
}

/** Every claim, pod and volume of a namespace, as `kind/name`. */
export async function leftIn(namespace: string): Promise<string[]> {
  const [claims, pods, volumes] = await Promise.all([
    admin().listNamespacedPersistentVolumeClaim({ namespace }),
    admin().listNamespacedPod({ namespace }),
    admin().listPersistentVolume(),
  ]);
  return [
    ...claims.items.map(({ metadata }) => `claim/${metadata?.name}`),
    ...pods.items.map(({ metadata }) => `pod/${metadata?.name}`),
    ...volumes.items.flatMap(({ spec }) =>
      spec?.claimRef?.namespace === namespace ? `volume/${spec.claimRef.name}` : [],
    ),
  ];
}
