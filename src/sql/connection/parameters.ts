import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { parse } from "pg-connection-string";

/** libpq's connection parameters, by their names in its manual. Those of several hosts are lists with commas. */
export type Parameters = Readonly<Record<string, string | undefined>>;

export type Environment = Readonly<Record<string, string | undefined>>;

/** What is wrong with a URL or its variables. It never quotes the URL, in which a password may have slipped anywhere. */
export class Unusable extends Error {}

/** The variable that stands in for each parameter that we read. */
const variables: Readonly<Record<string, string>> = {
  host: "PGHOST",
  hostaddr: "PGHOSTADDR",
  port: "PGPORT",
  dbname: "PGDATABASE",
  user: "PGUSER",
  password: "PGPASSWORD",
  passfile: "PGPASSFILE",
  service: "PGSERVICE",
  options: "PGOPTIONS",
  application_name: "PGAPPNAME",
  connect_timeout: "PGCONNECT_TIMEOUT",
  requiressl: "PGREQUIRESSL",
  sslmode: "PGSSLMODE",
  sslnegotiation: "PGSSLNEGOTIATION",
  sslrootcert: "PGSSLROOTCERT",
  sslcert: "PGSSLCERT",
  sslkey: "PGSSLKEY",
  sslcertmode: "PGSSLCERTMODE",
  sslcrl: "PGSSLCRL",
  sslcrldir: "PGSSLCRLDIR",
  sslsni: "PGSSLSNI",
  ssl_min_protocol_version: "PGSSLMINPROTOCOLVERSION",
  ssl_max_protocol_version: "PGSSLMAXPROTOCOLVERSION",
  channel_binding: "PGCHANNELBINDING",
  gssencmode: "PGGSSENCMODE",
  require_auth: "PGREQUIREAUTH",
  requirepeer: "PGREQUIREPEER",
};

const malformed = () =>
  new Unusable("must be a URL such as postgres://user@host/database, with any / or % in its password escaped");

/** Cuts where libpq does, which allows `#` and `?` in a password and several hosts. */
const shape = /^postgres(?:ql)?:\/\/(?:([^@/]*(?:@[^@/?]*)*)@)?([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/is;

const withoutBlanks = (parameters: Parameters) => Object.entries(parameters).filter(([, value]) => value);

/** The query is kept from the library, which would read the files that it names, and take `require` in its own way. */
function readAddresses(credentials: string, hosts: string, database: string): Parameters {
  const each = hosts.split(",").map((host) => {
    const address = `${credentials}@${host.replace(/^(?=:|$)/, "%20")}`;
    return parse(`postgres://${address.replaceAll(/[#? ]/g, encodeURIComponent)}/`);
  });
  const list = (name: "host" | "port") => each.map((one) => one[name]?.trim()).join(",");
  const { user, password } = each[0] ?? {};
  return { user, password, host: list("host"), port: list("port"), dbname: decodeURIComponent(database) };
}

/** To libpq a plus is itself. Only in `options` is it a space, as `URLSearchParams` writes one. */
function readPair(pair: string): [string, string] {
  const [name = "", ...rest] = pair.split("=").map(decodeURIComponent);
  const value = name === "options" ? decodeURIComponent(pair.slice(8).replaceAll("+", " ")) : rest.join("=");
  if (name !== "ssl" && name !== "requiressl") return [name, value];
  const off = name === "ssl" ? "disable" : "prefer";
  return ["sslmode", /^(true|1|on|)$/i.test(value) ? "require" : /^(false|0|off)$/i.test(value) ? off : value];
}

/** What a URL itself says. */
export function readUrl(url: string): Parameters {
  const parts = shape.exec(url.trim());
  if (parts === null) throw malformed();
  const [, credentials = "", hosts = "", database = "", query = ""] = parts;
  try {
    if (decodeURIComponent(url).includes("\0")) throw malformed();
    const addresses = withoutBlanks(readAddresses(credentials, hosts, database));
    return Object.fromEntries([...addresses, ...query.split("&").filter(Boolean).map(readPair)]);
  } catch {
    throw malformed();
  }
}

/** One of libpq's files in the user's home. */
export const inHome = (env: Environment, path: string): string => join(env.HOME || homedir(), path);

function readService(name: string, env: Environment): Parameters {
  const files = [env.PGSERVICEFILE || inHome(env, ".pg_service.conf")];
  if (env.PGSYSCONFDIR) files.push(join(env.PGSYSCONFDIR, "pg_service.conf"));
  const sections = files.filter(existsSync).flatMap((file) => readFileSync(file, "utf8").split(/^\s*(?=\[)/m));
  const section = sections.find((text) => text.startsWith(`[${name}]`));
  if (section === undefined)
    throw new Unusable(`the service that it or PGSERVICE names is not in ${files.join(" or ")}`);
  return Object.fromEntries([...section.matchAll(/^\s*(\w+)=(.*?)\s*$/gm)].map(([, key, value]) => [key, value]));
}

/** What a URL leaves out comes from its service, and then from the environment. */
export function withDefaults(own: Parameters, env: Environment): Parameters {
  const fromEnv = Object.fromEntries(Object.entries(variables).map(([name, variable]) => [name, env[variable]]));
  const service = own.service ?? fromEnv.service;
  const all = { ...fromEnv, ...(service ? readService(service, env) : {}), ...own };
  return Object.fromEntries(withoutBlanks(all));
}

/** A parameter that has one of a few values, if it is given. */
export function oneOf<const T extends string>(
  parameters: Parameters,
  name: string,
  values: readonly T[],
): T | undefined {
  const value = parameters[name];
  if (value === undefined || values.includes(value as T)) return value as T | undefined;
  throw new Unusable(`${labelOf(name)} must be one of ${values.join(", ")}`);
}

/** Names a parameter with its variable, since either may be what set it. */
export const labelOf = (name: string): string => (name in variables ? `${name} (or ${variables[name]})` : name);
