import { test } from "vitest";
import { driverConformance } from "../../src/testing/driver-conformance.ts";
import { callMs, driverWith } from "./harness/driver.ts";

for (const { name, run } of driverConformance(driverWith, { callMs, remembersGenerations: true })) {
  test.concurrent(name, run);
}
