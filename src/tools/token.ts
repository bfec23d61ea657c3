import { createHmac } from "node:crypto";
import { sameToken } from "../runner/state/credential.ts";

const sign = (key: string, subject: string) => createHmac("sha256", key).update(subject).digest("base64url");

/** A token that names one run. It is stored nowhere, works on every node, and opens nothing once its run has ended. */
export function signRunToken(key: string, tenant: string, run: string): string {
  const subject = Buffer.from(JSON.stringify([tenant, run])).toString("base64url");
  return `mlr.${subject}.${sign(key, subject)}`;
}

/** The run that a token names, or null if `key` did not sign it. */
export function verifyRunToken(key: string, token: string): { readonly tenant: string; readonly runId: string } | null {
  const [, subject = ""] = token.split(".");
  if (!sameToken(token, `mlr.${subject}.${sign(key, subject)}`)) return null;
  const [tenant, runId] = JSON.parse(Buffer.from(subject, "base64url").toString()) as [string, string];
  return { tenant, runId };
}
