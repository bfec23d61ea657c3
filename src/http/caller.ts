import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { flagsFor } from "../api/command-line.ts";
import type { Fx } from "../errors.ts";
import { parse, Tenant } from "../scalars.ts";
import type { Access } from "./access.ts";
import { loopback, type Mount } from "./options.ts";

export const CallerInfo = Schema.Struct({
  operator: Schema.Boolean,
  tenant: Schema.String,
  /** The `moorline` program's arguments, unquoted, that make a command act on this server and tenant. */
  flags: Schema.Array(Schema.String),
});
export type CallerInfo = typeof CallerInfo.Type;

/** The address that the caller used. A proxy passes `Host` on, and says whether it provided TLS. */
function originOf({ url, headers }: Request): URL {
  const own = new URL(url);
  const protocol = headers.get("x-forwarded-proto")?.startsWith("https") ? "https:" : own.protocol;
  return URL.parse(`${protocol}//${headers.get("host") ?? own.host}`) ?? own;
}

/** A data directory is of use only on its own machine, and is told only to operators. */
export function describeCaller({ basePath, dataDir }: Mount, access: Access, request: Request): Fx<CallerInfo> {
  const { operator } = access;
  const { origin, hostname } = originOf(request);
  const isHere = operator && dataDir !== undefined && loopback.includes(hostname);
  const place = isHere ? { dataDir } : { url: origin + basePath };
  return Effect.map(parse(Schema.Struct({ tenant: Tenant }), { tenant: access.tenant ?? "default" }), ({ tenant }) => ({
    operator,
    tenant,
    flags: flagsFor({ ...place, tenant: tenant === "default" ? undefined : tenant }),
  }));
}
