// What the API server's refusals mean to a driver.
import { propertyOf } from "../../causes.ts";
import type { DriverFailureReason } from "../../machines/lease/failure.ts";
import { DriverError } from "../driver.ts";
import { failWith, usualReason } from "../sdk.ts";

/** An answer that is not a success. Its text may quote the request, so it never leaves the driver. */
export class Refusal extends Error {
  readonly statusCode: number;
  /** Kubernetes' own word for it. A proxy's answer has none. */
  readonly reason: unknown;

  constructor(statusCode: number, body: unknown) {
    const status = parsed(body);
    super(String(propertyOf(status, "message")));
    this.statusCode = statusCode;
    this.reason = propertyOf(status, "reason");
  }
}

function parsed(body: unknown): unknown {
  try {
    return typeof body === "string" ? JSON.parse(body) : body;
  } catch {
    return null;
  }
}

/** A rejection handler that answers null if Kubernetes itself gave one of these reasons. */
export const nullIf =
  (...reasons: readonly ("NotFound" | "AlreadyExists" | "Conflict")[]) =>
  (error: unknown): null => {
    if (error instanceof Refusal && reasons.some((reason) => reason === error.reason)) return null;
    throw error;
  };

/** Roles, quotas and admission all answer 403. Only the text tells them apart. */
const forbidden: ReadonlyArray<readonly [RegExp, DriverFailureReason, string]> = [
  [/exceeded quota|status unknown for quota/, "capacity", "The namespace's quota is used up."],
  [/User ".*" cannot \w+ resource/, "unauthorized", "The driver's role lacks a verb that it needs."],
  [/because it is being terminated/, "not_found", "The namespace is being deleted."],
  [/not found|no PriorityClass with name/, "not_found", "The template names an account or a class that is missing."],
  [/failed quota/, "invalid_spec", "The namespace's quota wants requests and limits; set cpus and memoryBytes."],
  [/violates PodSecurity/, "invalid_spec", "The pod template breaks the namespace's Pod Security level."],
  [/is forbidden|denied (the )?request/, "invalid_spec", "A limit range or an admission policy refused it."],
];

const certificateCodes = /CERT|UNABLE_TO_VERIFY/;
const distrusts = (error: unknown): boolean =>
  error instanceof Error && (certificateCodes.test(String(propertyOf(error, "code"))) || distrusts(error.cause));

function reasonOf(error: unknown): DriverFailureReason {
  if (!(error instanceof Refusal)) return distrusts(error) ? "unauthorized" : usualReason(error);
  // Whatever may be absent is asked for with `nullIf`, which leaves the namespace, or a server that is not Kubernetes.
  if (error.statusCode === 404) return "not_found";
  return [400, 413, 422].includes(error.statusCode) ? "invalid_spec" : usualReason(error);
}

/** A rejection handler that says why in our own words. */
export function fail(error: unknown): never {
  const isForbidden = error instanceof Refusal && error.statusCode === 403;
  const known = isForbidden && forbidden.find(([text]) => text.test(error.message));
  if (known) throw new DriverError(known[1], `Kubernetes: ${known[2]}`);
  return failWith("Kubernetes", reasonOf)(error);
}
