import * as Effect from "effect/Effect";
import type { Fx } from "../errors.ts";
import { type MoorlineError, refusal } from "../errors.ts";
import { sameToken } from "../runner/state/credential.ts";
import type { Authenticate, Caller, Mount } from "./options.ts";

/** What a request may reach. */
export interface Access {
  readonly tenant: string | undefined;
  /** It may also see and change what all tenants share. */
  readonly operator: boolean;
}

export function bearerToken(request: Request): string {
  return /^bearer +(\S+)$/i.exec(request.headers.get("authorization") ?? "")?.[1] ?? "";
}

/** Refuses a name that was rebound to this server, and a page from anywhere else. */
export function foreignRefusal({ allowedHosts }: Mount, request: Request): MoorlineError | null {
  const host = (request.headers.get("host") ?? new URL(request.url).host).toLowerCase();
  if (allowedHosts !== null && !allowedHosts.includes(host) && !allowedHosts.includes(host.replace(/:\d+$/, ""))) {
    return refusal("forbidden", "this server does not answer to that Host; add it to the allowed hosts");
  }
  const origin = request.headers.get("origin");
  if (origin === null) return null;
  const from = URL.parse(origin);
  const isOurs = from !== null && from.host === URL.parse(`${from.protocol}//${host}`)?.host;
  return isOurs ? null : refusal("forbidden", "requests from another Origin are refused");
}

function namedTenant(request: Request): Fx<string | undefined> {
  const header = request.headers.get("moorline-tenant");
  return Effect.try({
    // A header arrives as bytes, which are UTF-8 if they were typed into curl.
    try: () => (header === null ? undefined : decodeURIComponent(Buffer.from(header, "latin1").toString())),
    catch: () => refusal("invalid_input", "Moorline-Tenant: must be percent-encoded; write % as %25"),
  });
}

const askHost = Effect.fnUntraced(function* (authenticate: Authenticate, request: Request) {
  const caller: unknown = yield* Effect.promise(async () => authenticate(request));
  if (typeof caller !== "object" || caller === null) return null;
  if (!("tenant" in caller)) {
    // Anything but `{}` may be a session or a `Response` that was returned by mistake, and must not make an operator.
    if (Object.getPrototypeOf(caller) === Object.prototype && Object.keys(caller).length === 0) return {};
  } else if (typeof caller.tenant === "string") return { tenant: caller.tenant };
  return yield* refusal("invalid_options", "authenticate: must return { tenant } with a string, {} or null");
});

/** What the request's credentials open, or null if it has none that count. */
export const accessOf: (mount: Mount, request: Request) => Fx<Access | null> = Effect.fnUntraced(function* (
  { operator },
  request,
) {
  const byToken = (token: string) => (sameToken(bearerToken(request), token) ? {} : null);
  const caller: Caller | null =
    "token" in operator ? byToken(operator.token) : yield* askHost(operator.authenticate, request);
  if (caller === null) return null;
  const named = yield* namedTenant(request);
  if (caller.tenant === undefined) return { tenant: named, operator: true };
  if (named !== undefined && named !== caller.tenant) {
    return yield* refusal("forbidden", "Moorline-Tenant: names a tenant that is not yours");
  }
  return { tenant: caller.tenant, operator: false };
});
