// What needs no cluster. The rest is in test/cluster.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { type KubernetesDriverOptions, kubernetesDriver } from "../../src/drivers/kubernetes/index.ts";
import { DriverProbe } from "../../src/testing/driver-probe.ts";
import { reasonOf, scratch } from "./support/probe.ts";

const token = "a-secret-token";

function fileOf(content: string): string {
  const path = join(scratch(), "kubeconfig");
  writeFileSync(path, content);
  return path;
}

/** A kubeconfig for a server of ours that is not Kubernetes. */
async function serving(listener: RequestListener) {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const cluster = {
    server: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    "insecure-skip-tls-verify": true,
  };
  const content = {
    clusters: [{ name: "a", cluster }],
    users: [{ name: "a", user: { token } }],
    contexts: ["a", "b"].map((name) => ({ name, context: { cluster: "a", user: "a", namespace: `of-${name}` } })),
    "current-context": "a",
  };
  return { server, kubeconfig: fileOf(JSON.stringify(content)) };
}

const answering = (status: number) => serving((_request, response) => response.writeHead(status).end(token));
const probeFor = (options: KubernetesDriverOptions) =>
  new DriverProbe(kubernetesDriver(options), { spec: { image: "any" } });

test.each([
  [{ spec: { automountServiceAccountToken: true } }, "automountServiceAccountToken"],
  [{ spec: { restartPolicy: "Always" } }, "restartPolicy"],
  [{ spec: { containers: [{ name: "sandbox", command: ["agent"] }] } }, "command"],
  [{ spec: { containers: {} } }, "containers"],
  [{ containers: [] }, "containers"],
])("the pod template %j is refused at once", (podTemplate: object, named) => {
  expect(() => kubernetesDriver({ podTemplate })).toThrow(named);
});

test.each([{}, { image: "any", privileged: true }, { image: "any", cpus: -1 }, { image: "any", storageBytes: "1Gi" }])(
  "the spec %j is refused",
  async (spec) => {
    const probe = probeFor(await answering(503));
    expect(await reasonOf(probe.acquire(probe.request({ spec })))).toBe("invalid_spec");
  },
);

test.each(["name", "a/../b", "a/b?c", "a/.."])("the ref %s is refused", async (ref) => {
  const probe = probeFor(await answering(503));
  expect(await reasonOf(probe.driver.destroy({ ...probe.request(), ref }))).toBe("invalid_spec");
});

test.each([
  [404, "not_found"],
  [403, "unauthorized"],
  [429, "capacity"],
  [503, "unavailable"],
  [502, "outcome_unknown"],
])("a proxy's %d is %s, and never gone", async (status, reason) => {
  const probe = probeFor(await answering(status));
  expect(await reasonOf(probe.driver.inspect({ ...probe.request(), ref: "a/b" }), token)).toBe(reason);
});

test("a cluster that is down is unavailable", async () => {
  const { server, kubeconfig } = await answering(200);
  await once(server.close(), "close");
  expect(await reasonOf(probeFor({ kubeconfig }).acquire())).toBe("unavailable");
});

test("a request that is not answered is dropped when its call is given up", async () => {
  const { server, kubeconfig } = await serving(() => {});
  const probe = probeFor({ kubeconfig });
  const calling = new AbortController();
  const answer = reasonOf(probe.acquire(probe.request({ signal: calling.signal })));
  const [, response] = await once(server, "request");
  calling.abort();
  await once(response, "close");
  expect(await answer).toBe("timeout");
});

test("the namespace is the option's, or the context's, of the kubeconfig that is named or in KUBECONFIG", async () => {
  const asked: unknown[] = [];
  const { kubeconfig } = await serving((request, response) => {
    asked.push(request.url?.split("/")[4]);
    response.writeHead(200, { "content-type": "application/json" }).end('{"items": []}');
  });
  vi.stubEnv("KUBECONFIG", kubeconfig);
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const options of [{}, { kubeconfig, context: "b" }, { namespace: "given" }]) await probeFor(options).list();
  expect(asked).toEqual(["of-a", "of-b", "given"]);
});

test("list reads every page, and passes over a claim that somebody else made", async () => {
  const annotations = { "moorline.request": JSON.stringify({ labels: {}, spec: {} }) };
  const claim = (name: string, more = {}) => ({ metadata: { namespace: "a", name, ...more } });
  const pages = [
    { items: [claim("first", { annotations }), claim("foreign")], metadata: { continue: "next" } },
    { items: [claim("second", { annotations })] },
  ];
  const { kubeconfig } = await serving(({ url }, response) => {
    const page = pages[url?.includes("continue=next") ? 1 : 0];
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(page));
  });
  expect((await probeFor({ kubeconfig }).list({})).map(({ ref }) => ref)).toEqual(["a/first", "a/second"]);
});

test("a kubeconfig that is missing or broken, or lacks the context, is not found, and is not quoted", async () => {
  const broken = [join(scratch(), "absent"), fileOf(`token: ${token}\n\t[`)].map((kubeconfig) => ({ kubeconfig }));
  for (const options of [...broken, { ...(await answering(200)), context: "missing" }]) {
    expect(await reasonOf(probeFor(options).list(), token)).toBe("not_found");
  }
});
