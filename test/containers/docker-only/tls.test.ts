import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, inject, onTestFinished, test, vi } from "vitest";
import { dockerDriver } from "../../../src/drivers/docker/index.ts";
import { driverConformance } from "../../../src/testing/driver-conformance.ts";
import { printed } from "../../../src/testing/exec-probe.ts";
import { execStreamRules } from "../../../src/testing/exec-stream-rules.ts";
import { probeOf, reasonOf, scratch } from "../../drivers/support/probe.ts";
import { Forwarder } from "../forward.ts";

const { directory, image } = inject("engine");
const defaults = { image, network: "none" };
const pem = (name: string) => readFileSync(join(directory, name), "utf8");
const tls = { ca: pem("ca.pem"), cert: pem("client.pem"), key: pem("client.key") };

// The bytes go unread to Docker's own TLS port.
const door = await new Forwarder({ path: join(directory, "tls.sock") }).listen();
afterAll(() => door.close());
const url = `tcp://127.0.0.1:${door.port}`;

// The other rules ask no more of a connection than these do.
const rules = driverConformance(() => dockerDriver({ remote: { url, tls }, defaults })).filter(
  ({ name }) => name in execStreamRules || name.includes("connection"),
);
for (const { name, run } of rules) test.concurrent(name, run);

test("no output is lost when input ends just as it arrives", async () => {
  const probe = probeOf(dockerDriver({ remote: { url, tls }, defaults }));
  const call = await probe.acquire();
  for (let round = 0; round < 20; round++) expect(await printed(probe, call(), "echo quick")).toBe("quick\n");
});

test("the engine is found as the docker command finds it", async () => {
  const certificates = scratch();
  const files = { "ca.pem": "ca.pem", "cert.pem": "client.pem", "key.pem": "client.key" };
  for (const [to, from] of Object.entries(files)) copyFileSync(join(directory, from), join(certificates, to));
  vi.stubEnv("DOCKER_HOST", url).stubEnv("DOCKER_TLS_VERIFY", "1").stubEnv("DOCKER_CERT_PATH", certificates);
  onTestFinished(() => void vi.unstubAllEnvs());
  const probe = probeOf(dockerDriver({ remote: true, defaults }));
  expect(await printed(probe, (await probe.acquire())(), "echo found")).toBe("found\n");
});

test.each([
  ["that we do not trust", { ...tls, ca: pem("stranger.pem") }],
  ["that does not trust us", { ...tls, cert: pem("stranger.pem"), key: pem("stranger.key") }],
  ["that is shown no certificate", { ca: tls.ca }],
])("an engine %s is unauthorized", async (_which, tls) => {
  const probe = probeOf(dockerDriver({ remote: { url, tls }, defaults }));
  expect(await reasonOf(probe.list(), "PRIVATE KEY")).toBe("unauthorized");
});
