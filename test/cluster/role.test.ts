import { describe, expect, type TestContext, test } from "vitest";
import { printed } from "../../src/testing/exec-probe.ts";
import { reasonOf } from "../drivers/support/probe.ts";
import { kubectl } from "./harness/access.ts";
import { probeWith } from "./harness/driver.ts";
import { newNamespace, role } from "./harness/example.ts";

const grants = role.rules!.flatMap(({ resources, verbs }) =>
  resources!.flatMap((resource) => verbs.map((verb) => ({ resource, verb }))),
);

/** Kubernetes asks for it from 1.35, which is newer than this cluster. */
const forLater = grants.find(({ resource, verb }) => resource === "pods/exec" && verb === "create");
const needed = grants.filter((grant) => grant !== forLater);

/** A sandbox's whole life, under a role with only these grants. */
async function liveWith(context: TestContext, granted: typeof grants): Promise<string> {
  const rules = granted.map(({ resource, verb }) => ({ apiGroups: [""], resources: [resource], verbs: [verb] }));
  const { namespace, kubeconfig } = await newNamespace(rules);
  // The driver may lack the right to clean up.
  context.onTestFinished(async () => {
    await kubectl(["delete", "namespace", namespace, "--wait=false"]);
  });
  const probe = await probeWith(context, { kubeconfig });
  await probe.list();
  const call = await probe.acquire();
  await printed(probe, call(), "true");
  return probe.driver.destroy(call());
}

describe.concurrent("the example's role", () => {
  test("is enough, even without the one verb that is for later versions", async (context) => {
    expect(await liveWith(context, needed)).toBe("destroyed");
  });

  test.for(needed)("is not enough without $verb on $resource", async (grant, context) => {
    const others = grants.filter((other) => other !== grant);
    expect(await reasonOf(liveWith(context, others))).toBe("unauthorized");
  });
});
