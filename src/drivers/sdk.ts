import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { type DriverFailureReason, driverFailures } from "../machines/lease/failure.ts";
import { DriverError } from "./driver.ts";

/** Imports an optional peer dependency. */
export async function loadSdk<Sdk>(name: string, load: () => Promise<Sdk>): Promise<Sdk> {
  try {
    return await load();
  } catch {
    throw new DriverError("sdk_missing", `The package ${name} cannot be loaded; run: npm install ${name}`);
  }
}

/** A lease's spec laid over the driver's defaults. A misspelt setting is refused, not ignored. */
export function readSpec<Spec extends Schema.Codec<object>>(
  schema: Spec,
  defaults: Spec["Type"] | undefined,
  spec: Readonly<Record<string, unknown>>,
): Spec["Type"] {
  const result = Schema.decodeUnknownResult(schema)({ ...defaults, ...spec }, { onExcessProperty: "error" });
  if (Result.isSuccess(result)) return result.success;
  throw new DriverError("invalid_spec", `The spec is not valid: ${result.failure.message.replaceAll(/\s+/g, " ")}`);
}

/** The HTTP status in an SDK's error, if the service answered. */
export function statusOf(error: unknown): number | undefined {
  return error instanceof Error && "statusCode" in error && typeof error.statusCode === "number"
    ? error.statusCode
    : undefined;
}

/** A rejection handler that answers null for a 404. */
export function nullIfNotFound(error: unknown): null {
  if (statusOf(error) === 404) return null;
  throw error;
}

/** What an SDK's error means where no provider says otherwise. */
export function usualReason(error: unknown): DriverFailureReason {
  const status = statusOf(error);
  if (status === 401 || status === 403) return "unauthorized";
  if (status === 409) return "in_transition";
  if (status === 429) return "capacity";
  if (status === 503 || (status === undefined && neverConnected(error))) return "unavailable";
  return "outcome_unknown";
}

/** A rejection handler that keeps only the reason: an SDK's error may quote the request, key and all. */
export const failWith =
  (provider: string, reasonOf: (error: unknown) => DriverFailureReason) =>
  (error: unknown): never => {
    if (error instanceof DriverError) throw error;
    const reason = reasonOf(error);
    throw new DriverError(reason, `${provider}: ${driverFailures[reason].message}`);
  };

/** Only a failure to connect proves that nothing was done. Some SDKs keep its code in the message alone. */
function neverConnected(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  const text = `${"code" in error ? String(error.code) : ""} ${error.message}`;
  return /ECONNREFUSED|UND_ERR_CONNECT_TIMEOUT|(connect|getaddrinfo) E[A-Z]+/.test(text) || neverConnected(error.cause);
}
