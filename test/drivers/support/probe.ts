import { mkdtempSync, realpathSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inspect } from "node:util";
import { expect, onTestFinished } from "vitest";
import { type Driver, DriverError } from "../../../src/drivers/driver.ts";
import { DriverProbe } from "../../../src/testing/driver-probe.ts";

/** A directory that goes when the test ends. */
export function scratch(): string {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), "moorline-test-")));
  onTestFinished(() => rm(directory, { recursive: true, force: true }));
  return directory;
}

/** A probe whose resources go when the test ends. */
export function probeOf(driver: Driver): DriverProbe {
  const probe = new DriverProbe(driver);
  onTestFinished(() => probe.cleanUp());
  return probe;
}

/** Why a call failed. Its error must be one line, and hold none of these secrets. */
export async function reasonOf(call: Promise<unknown>, ...secrets: string[]): Promise<string> {
  const error = await call.catch((thrown: unknown) => thrown);
  if (!(error instanceof DriverError)) throw new Error(`Expected a DriverError, and got ${inspect(error)}`);
  expect(error.message).not.toContain("\n");
  for (const secret of secrets) expect(inspect(error, { depth: null })).not.toContain(secret);
  return error.reason;
}
