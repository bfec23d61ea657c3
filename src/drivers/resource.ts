import { createHash } from "node:crypto";
import { type AcquireCall, type DriverCall, DriverError, labelKeys } from "./driver.ts";

type Labels = Readonly<Record<string, string>>;

/** The same name for every repeat of an acquire, and another for each database, tenant and lease. */
export function resourceName({ labels, tenant, lease }: AcquireCall): string {
  const digest = createHash("sha256").update(JSON.stringify([labels[labelKeys.database], tenant, lease]));
  const readable = lease.toLowerCase().replaceAll(/[^a-z0-9]/g, "-");
  return `moorline-${readable.slice(0, 24)}-${digest.digest("hex").slice(0, 16)}`;
}

/** Whether every wanted label is there. Providers' own filters are not trusted with this: a sweep acts on it. */
export function hasLabels(labels: Labels, wanted: Labels): boolean {
  return Object.entries(wanted).every(([key, value]) => labels[key] === value);
}

/** Judged by the label, since a ref has aliases. A resource without one is the host's, and any tenant may be given it. */
export function refuseIfForeign({ tenant }: DriverCall, labels: Labels | undefined): void {
  if ((labels?.[labelKeys.tenant] ?? tenant) !== tenant) {
    throw new DriverError("invalid_spec", "The resource belongs to another tenant.");
  }
}
