import { createHash } from "node:crypto";
import { type AcquireCall, labelKeys } from "./driver.ts";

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
