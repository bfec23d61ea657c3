import { existsSync, readFileSync, statSync } from "node:fs";
import { userInfo } from "node:os";
import type { ConnectionOptions } from "node:tls";
import { pacing } from "../../limits.ts";
import { orNull } from "../../process/errors.ts";
import { type Environment, inHome, labelOf, type Parameters, readUrl, Unusable, withDefaults } from "./parameters.ts";
import { planTls, type Tls } from "./tls.ts";

/** Gives the password for one new connection. */
export type PasswordFunction = (login: {
  readonly host: string;
  readonly port: number;
  readonly user: string;
  readonly signal: AbortSignal;
}) => string | PromiseLike<string>;

/** One of the servers that a URL names. */
export interface Endpoint {
  /** A name, an address, or the directory of a Unix socket. */
  readonly host: string;
  readonly port: number;
  /** What to dial, which is the host unless `hostaddr` says otherwise. */
  readonly address: string;
  readonly tls: Tls | null;
  /** The password that the URL, the environment or the password file has for it. */
  readonly password: () => string | undefined;
}

/** A URL, with all that the environment and the host add to it. */
export interface Target {
  readonly endpoints: readonly Endpoint[];
  readonly user: string;
  readonly database: string;
  readonly askPassword: PasswordFunction | undefined;
  /** The password is the one in PGPASSWORD. */
  readonly usesPgPassword: boolean;
  readonly applicationName: string;
  readonly startupOptions: string | undefined;
  readonly connectMs: number;
}

/** Where builds of libpq look for a socket when no host is named. */
const socketDirectories = ["/var/run/postgresql", "/tmp"];

export const isSocket = (address: string): boolean => address.startsWith("/");
export const socketPath = (directory: string, port: number): string => `${directory}/.s.PGSQL.${port}`;

function addressesOf({ host = "", hostaddr = "", port = "" }: Parameters): Omit<Endpoint, "tls" | "password">[] {
  const [hosts, addresses, ports] = [host.split(","), hostaddr.split(","), port.split(",")];
  const count = Math.max(hosts.length, addresses.length);
  if ((ports.length > 1 && ports.length !== count) || (host && hostaddr && hosts.length !== addresses.length))
    throw new Unusable("its lists of hosts, addresses and ports differ in length");
  return Array.from({ length: count }).flatMap((_, index) => {
    const port = Number(ports[ports.length > 1 ? index : 0] || 5432);
    if (!Number.isInteger(port) || port < 1 || port > 65_535)
      throw new Unusable(`${labelOf("port")} must be between 1 and 65535`);
    const host = hosts[index] || addresses[index];
    if (host) return [{ host, port, address: addresses[index] || host }];
    const sockets = socketDirectories.filter((directory) => existsSync(socketPath(directory, port)));
    return [...sockets, "localhost"].map((address) => ({ host: "localhost", port, address }));
  });
}

/** Looks in a file such as `~/.pgpass`. Like libpq, it passes over one that others may read. */
function lookUpPassword(file: string, login: readonly string[]): string | undefined {
  const text = orNull(() => (statSync(file).mode & 0o077 ? "" : readFileSync(file, "utf8"))) ?? "";
  const plain = (field?: string) => field?.replaceAll(/\\(.)/g, "$1");
  const entries = text.split(/\r?\n/).map((line) => line.match(/(?:\\.|[^:\\])+/g) ?? []);
  return plain(entries.find((entry) => login.every((part, at) => entry[at] === "*" || plain(entry[at]) === part))?.[4]);
}

/** Reads a URL as libpq would in that environment. Throws `Unusable`. */
export function readTarget(
  url: string,
  env: Environment,
  given: { readonly tls: ConnectionOptions | undefined; readonly password: PasswordFunction | undefined },
): Target {
  const own = readUrl(url);
  const all = withDefaults(own, env);
  const user = all.user ?? orNull(() => userInfo().username) ?? env.USER;
  if (user === undefined) throw new Unusable("must name a user, as in postgres://user@host/database");
  const database = all.dbname ?? user;
  const seconds = Number(all.connect_timeout ?? pacing.connectMs / 1000);
  if (!Number.isInteger(seconds)) throw new Unusable(`${labelOf("connect_timeout")} must be a number of seconds`);
  const tls = planTls(own, all, env, given.tls);
  const addresses = addressesOf(all);
  if (all.channel_binding === "require" && addresses.some(({ address }) => isSocket(address)))
    throw new Unusable(`${labelOf("channel_binding")} needs TLS, which a Unix socket does not have`);
  const passfile = all.passfile ?? inHome(env, ".pgpass");
  return {
    endpoints: addresses.map(({ host, port, address }) => ({
      host,
      port,
      address,
      // Postgres offers no TLS on a Unix socket, and libpq asks for none there.
      tls: isSocket(address) ? null : tls,
      password: () => {
        const name = socketDirectories.includes(host) ? "localhost" : host;
        return all.password ?? lookUpPassword(passfile, [name, String(port), database, user]);
      },
    })),
    user,
    database,
    askPassword: given.password,
    usesPgPassword: given.password === undefined && all.password !== undefined && all.password === env.PGPASSWORD,
    applicationName: all.application_name ?? "moorline",
    startupOptions: all.options,
    connectMs: seconds > 0 ? seconds * 1000 : pacing.statementMs,
  };
}
