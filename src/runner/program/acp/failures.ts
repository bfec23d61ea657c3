import { type AuthMethod, RequestError } from "@agentclientprotocol/sdk";
import type { ExitReason } from "../../../machines/run/runner.ts";
import { dig } from "../../dialects.ts";

const authRequired = RequestError.authRequired().code;

const limited = /\b429\b|rate.?limit|too many requests|quota|usage.?limit|billing_error/i;
const keyless =
  /\b401\b|unauthori[sz]ed|authentication.(failed|error)|(invalid|incorrect|missing|no)\b.{0,20}api.?key|api.?key.{0,20}(missing|invalid|not valid)|missing (environment variable|authentication)/i;

/** Why a model failed. Some agents tell that only in words. */
export function modelFailure(words: string): ExitReason {
  return limited.test(words) ? "rate_limited" : keyless.test(words) ? "login_required" : "model_error";
}

export function asksForLogin(error: unknown): boolean {
  return error instanceof RequestError && error.code === authRequired;
}

/** An error's message, with the details that the SDK puts beside it when a handler throws. */
export function wordsOf({ message, data }: RequestError): string {
  const details = dig(data, "details") ?? dig(data, "message");
  return typeof details === "string" ? `${message}: ${details}` : message;
}

/** Why an agent answered a request with an error. */
export function failureOf(error: RequestError): ExitReason {
  const { code, data } = error;
  if (code === authRequired || code === 401) return "login_required";
  if (code === 429) return "rate_limited";
  const words = `${wordsOf(error)} ${JSON.stringify([dig(data, "errorKind"), dig(data, "codexErrorInfo")])}`;
  return isFromModel(error) ? modelFailure(words) : limited.test(words) ? "rate_limited" : "agent_error";
}

const modelErrorKinds: ReadonlySet<unknown> = new Set([
  "authentication_failed",
  "billing_error",
  "rate_limit",
  "overloaded",
  "invalid_request",
  "model_not_found",
  "server_error",
  "unknown",
]);

/** ACP has no code for this. Agents give the model's HTTP status as the code, or a kind of their own in the data. */
function isFromModel({ code, data }: RequestError): boolean {
  const isStatus = code >= 400 && code < 600;
  return isStatus || modelErrorKinds.has(dig(data, "errorKind")) || dig(data, "errorName") === "APIError";
}

/** The method that takes a key from the agent's environment, and so needs no person. */
export function unattended(methods: readonly AuthMethod[]): AuthMethod | undefined {
  return methods.find((method) => {
    const type = dig(method, "type");
    const takesKey = dig(method, "_meta", "api-key") !== undefined || /api.?key/i.test(method.id);
    return type === "env_var" || (type !== "terminal" && takesKey);
  });
}
