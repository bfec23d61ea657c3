import type { Driver } from "../drivers/driver.ts";
import { type DriverConformanceOptions, DriverProbe } from "./driver-probe.ts";
import { type Check, launchRules, lifecycleRules } from "./driver-rules.ts";
import { execResourceRules } from "./exec-resource-rules.ts";
import { execStreamRules } from "./exec-stream-rules.ts";

export type { DriverConformanceOptions };

const callsPerRuleMax = 12;
const execRules = { ...execStreamRules, ...execResourceRules };

/**
 * The rules that a driver must keep, as cases for any test runner. Each makes real resources and destroys them.
 * `makeDriver` is called again to stand for a restart, so every instance must reach the same resources.
 */
export function driverConformance(
  makeDriver: () => Driver | Promise<Driver>,
  options: DriverConformanceOptions = {},
): ReadonlyArray<{ name: string; run(this: void): Promise<void> }> {
  const restart = async (): Promise<Driver> => makeDriver();

  async function run(name: string, check: Check): Promise<void> {
    const probe = new DriverProbe(await makeDriver(), options);
    if (name in launchRules && !probe.driver.launch) return;
    if (name in execRules && !probe.driver.exec) return;
    try {
      await probe.inTime("a call", check(probe, restart), callsPerRuleMax);
    } catch (cause) {
      const detail = cause instanceof Error ? cause.message : String(cause);
      throw new Error(`Driver "${probe.driver.name}" breaks the rule "${name}": ${detail}`, { cause });
    } finally {
      await probe.cleanUp();
    }
  }

  return Object.entries({ ...lifecycleRules, ...launchRules, ...execRules }).map(([name, check]) => ({
    name,
    run: () => run(name, check),
  }));
}
