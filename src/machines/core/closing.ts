import { derivedId } from "./digest.ts";
import type { Moment } from "./entity.ts";

const prefix = "closed";

/** While this gate stands, the tenant begins nothing. It does not spell the name out. */
export function closedGate(tenant: string): string {
  return derivedId(prefix, tenant);
}

export function isClosed({ gates }: Moment, tenant: string): boolean {
  return gates !== undefined && gates.some((gate) => gate.startsWith(prefix)) && gates.includes(closedGate(tenant));
}
