import { execFile } from "node:child_process";
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { dockerDriver } from "../../src/drivers/docker/index.ts";
import { probeOf, reasonOf, scratch } from "./support/probe.ts";

test("without its SDK a driver still loads, and says what to install", async () => {
  const project = scratch();
  cpSync("src", join(project, "src"), { recursive: true });
  mkdirSync(join(project, "node_modules"));
  symlinkSync(resolve("node_modules/effect"), join(project, "node_modules/effect"));
  writeFileSync(join(project, "package.json"), '{"type": "module"}');
  const script = `
    import { daytonaDriver } from "./src/drivers/daytona.ts";
    import { dockerDriver } from "./src/drivers/docker/index.ts";
    import { e2bDriver } from "./src/drivers/e2b.ts";
    import { kubernetesDriver } from "./src/drivers/kubernetes/index.ts";
    for (const make of [dockerDriver, e2bDriver, daytonaDriver, kubernetesDriver]) {
      await make({ socketPath: "absent.sock", apiUrl: "absent:", kubeconfig: "absent" })
        .list({ labels: {}, signal: new AbortController().signal })
        .catch((error) => console.log(error.reason, error.message.split("run: ")[1]));
    }`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", script], {
    cwd: project,
  });
  expect(stdout.trim().split("\n")).toEqual(
    ["dockerode", "e2b", "@daytona/sdk", "@kubernetes/client-node"].map((name) => `sdk_missing npm install ${name}`),
  );
});

const withoutEngine = () => probeOf(dockerDriver({ socketPath: join(scratch(), "absent.sock") }));

test("Docker reports an engine that is not there", async () => {
  const probe = withoutEngine();
  expect(await reasonOf(probe.acquire(probe.request({ spec: { image: "any" } })))).toBe("unavailable");
});

test.each([
  {},
  { image: "any", AutoRemove: true },
  { image: "any", privileged: true },
  { image: "any", cpus: -1 },
  { image: "any", memoryBytes: "1g" },
])("Docker refuses the spec %j", async (spec) => {
  const probe = withoutEngine();
  expect(await reasonOf(probe.acquire(probe.request({ spec })))).toBe("invalid_spec");
});

test("Docker refuses a ref that cannot name a container", async () => {
  const probe = withoutEngine();
  expect(await reasonOf(probe.driver.destroy({ ...probe.request(), ref: "../images/any" }))).toBe("invalid_spec");
});
