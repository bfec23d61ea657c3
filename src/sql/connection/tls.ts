import { existsSync, readFileSync } from "node:fs";
import type { ConnectionOptions } from "node:tls";
import { propertyOf } from "../../causes.ts";
import { type Environment, inHome, labelOf, oneOf, type Parameters, Unusable } from "./parameters.ts";

/** How a connection over TCP is protected. */
export interface Tls {
  /** If not, a server that will not have TLS is spoken to without it. */
  readonly required: boolean;
  /** Reads the certificates' files, which may have been renewed since the last connection. */
  readonly options: () => ConnectionOptions;
}

const modes = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full", "no-verify"] as const;
const versions = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"] as const;
const known = /^ssl(mode|negotiation|rootcert|cert|key|password|certmode|crl|sni|compression|_m.._protocol_version)$/;

/** Protection that the wire driver cannot give. To connect without it would be to ignore the request. */
function refuseUnsupported(all: Parameters): void {
  const asked = ["require_auth", "requirepeer", "sslcrldir"].find((name) => all[name] !== undefined);
  const name = all.gssencmode === "require" ? "gssencmode" : asked;
  if (name !== undefined)
    throw new Unusable(`${labelOf(name)} is not supported; remove it, and use sslmode=verify-full to check the server`);
}

function readFile(name: string, path: string | undefined): Buffer | undefined {
  try {
    return path === undefined ? undefined : readFileSync(path);
  } catch (error) {
    throw new Unusable(`${labelOf(name)} names ${path}, which cannot be read (${String(propertyOf(error, "code"))})`);
  }
}

/**
 * Follows libpq, except that `require` verifies. `own` is what the URL itself says, and `given` is the host's settings.
 * Null means no TLS.
 */
export function planTls(own: Parameters, all: Parameters, env: Environment, given?: ConnectionOptions): Tls | null {
  refuseUnsupported(all);
  const asked = oneOf(all, "sslmode", modes);
  // The wire driver cannot bind a channel. Verifying the server keeps out the same man in the middle.
  const binds = oneOf(all, "channel_binding", ["disable", "prefer", "require"]) === "require";
  const demand = [
    given && "databaseTls",
    binds && labelOf("channel_binding"),
    all.sslrootcert === "system" && labelOf("sslrootcert"),
    all.sslnegotiation === "direct" && labelOf("sslnegotiation"),
    asked === undefined && all.requiressl?.startsWith("1") && "PGREQUIRESSL",
    own.sslmode === undefined && own.sslrootcert && "sslrootcert",
  ].find(Boolean);
  if ((demand && asked === "disable") || (binds && asked === "no-verify"))
    throw new Unusable(`${demand} asks for verified TLS, which ${labelOf("sslmode")} turns off; remove one of them`);
  if (asked === "disable") return null;

  const isLax = asked === undefined || asked === "allow" || asked === "prefer";
  const mode = !isLax ? asked : demand ? "require" : "prefer";
  const stranger = Object.keys(own).find((name) => /ssl|tls|channel.?binding/i.test(name) && !known.test(name));
  if (mode === "prefer" && stranger !== undefined && stranger !== "channel_binding")
    throw new Unusable(`${stranger} is not a parameter that Postgres knows; ask for TLS with sslmode=verify-full`);

  const usual = (name: string) => [inHome(env, `.postgresql/${name}`)].find(existsSync);
  const usualRoot = mode === "prefer" || given ? undefined : usual("root.crt");
  const root = all.sslrootcert === "system" ? undefined : (all.sslrootcert ?? usualRoot);
  const cert = all.sslcertmode === "disable" ? undefined : (all.sslcert ?? usual("postgresql.crt"));
  const key = cert && (all.sslkey ?? inHome(env, ".postgresql/postgresql.key"));
  // A public authority signs for anyone, so the name goes unchecked only under one that the user chose.
  const authority = root ?? (mode === "verify-ca" && !given?.ca ? env.NODE_EXTRA_CA_CERTS || undefined : undefined);
  const skipsName =
    mode === "verify-ca" ? Boolean(authority ?? given?.ca) : mode !== "verify-full" && !binds && Boolean(root);
  const settings: ConnectionOptions = {
    rejectUnauthorized: mode === "prefer" ? root !== undefined : mode !== "no-verify",
    ...(skipsName ? { checkServerIdentity: () => undefined } : {}),
    ...(all.sslsni === "0" ? { servername: "" } : {}),
    passphrase: all.sslpassword,
    minVersion: oneOf(all, "ssl_min_protocol_version", versions),
    maxVersion: oneOf(all, "ssl_max_protocol_version", versions),
  };
  return {
    required: mode !== "prefer" || own.sslcert !== undefined || all.sslcertmode === "require",
    options: () => ({
      ...settings,
      ca: readFile("sslrootcert", authority),
      crl: readFile("sslcrl", all.sslcrl ?? (root && usual("root.crl"))),
      cert: readFile("sslcert", cert),
      key: readFile("sslkey", key),
      ...Object.fromEntries(Object.entries(given ?? {}).filter(([, value]) => value !== undefined)),
    }),
  };
}
