import { randomUUID } from "node:crypto";
import { type Driver, DriverError } from "../drivers/driver.ts";
import type { Exec } from "./sandbox.ts";

/** Its runs execute inside its resources, which any node can reach. */
export function isRemote(driver: Driver | undefined): boolean {
  return driver?.exec !== undefined && driver.local !== true;
}

/** A connection serves whichever run has the lease, so its call names none. */
export function execThrough(drivers: ReadonlyMap<string, Driver>, timeoutMs: number): Exec {
  return async ({ driver: name, ...address }, command, signal) => {
    const driver = drivers.get(name);
    if (driver?.exec === undefined) throw new DriverError("unavailable");
    const call = { ...address, operationId: randomUUID(), run: null, agent: null };
    return driver.exec({ ...call, command, deadline: Date.now() + timeoutMs, signal });
  };
}
