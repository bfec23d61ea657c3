import { join } from "node:path";
import { inject, test } from "vitest";
import { dockerDriver } from "../../src/drivers/docker/index.ts";
import { driverConformance } from "../../src/testing/driver-conformance.ts";

const { socketPath, image, directory } = inject("engine");
const options = { socketPath, stateDirectory: join(directory, "generations"), defaults: { image, network: "none" } };

for (const { name, run } of driverConformance(() => dockerDriver(options), { remembersGenerations: true })) {
  test.concurrent(name, run);
}
