import { createHash } from "node:crypto";
import { accessSync, constants, existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type Docker from "dockerode";
import { orNull } from "../../process/errors.ts";
import { DriverError } from "../driver.ts";
import type { DockerDriverOptions, RemoteEngine } from "./options.ts";

const unix = "unix://";

/** How dockerode reaches the engine that these options mean. */
export function addressOf({ socketPath, remote }: DockerDriverOptions, env: NodeJS.ProcessEnv): Docker.DockerOptions {
  if (typeof remote === "object") return overNetwork(remote);
  if (socketPath) return onlySocket(resolve(socketPath));
  if (!remote || !env.DOCKER_HOST?.startsWith("tcp://")) return onlySocket(findEngine(env));
  const directory = env.DOCKER_CERT_PATH || env.DOCKER_CONFIG || join(env.HOME || homedir(), ".docker");
  const pem = (name: string) => orNull(() => readFileSync(join(directory, `${name}.pem`), "utf8")) ?? undefined;
  const isSecure = env.DOCKER_TLS_VERIFY || env.DOCKER_TLS;
  return overNetwork({
    url: env.DOCKER_HOST,
    tls: isSecure ? { ca: pem("ca"), cert: pem("cert"), key: pem("key") } : undefined,
  });
}

function overNetwork({ url, tls }: RemoteEngine): Docker.DockerOptions {
  const address = URL.parse(url);
  if (address?.protocol !== "tcp:" || !address.hostname) {
    throw new DriverError("engine_missing", "The engine's address is not of the form tcp://HOST:PORT.");
  }
  const [protocol, usualPort] = tls ? (["https", 2376] as const) : (["http", 2375] as const);
  const { ca, cert, key } = tls ?? {};
  return { protocol, host: `${protocol}://${address.hostname}`, port: address.port || usualPort, ca, cert, key };
}

/** The engine's Unix socket, looked for as the `docker` command does, and then in the usual places. */
export function findEngine(env: NodeJS.ProcessEnv, systemSocket = "/var/run/docker.sock"): string {
  if (env.DOCKER_HOST && !env.DOCKER_HOST.startsWith(unix)) {
    throw new DriverError(
      "engine_missing",
      "DOCKER_HOST is not a unix:// socket; give the driver a socketPath, or set remote.",
    );
  }
  const home = env.HOME || homedir();
  const named = env.DOCKER_HOST || contextHost(env.DOCKER_CONFIG || join(home, ".docker"), env.DOCKER_CONTEXT);
  // One that is named and not there is only down. Any other engine would take its containers for gone.
  if (named?.startsWith(unix)) return resolve(named.slice(unix.length));

  const rootless = env.XDG_RUNTIME_DIR ? [join(env.XDG_RUNTIME_DIR, "docker.sock")] : [];
  const usual = [join(home, ".docker/run/docker.sock"), systemSocket, ...rootless];
  const found = usual.find(mayUse) ?? usual.find((socket) => existsSync(socket));
  if (found) return found;
  throw new DriverError("engine_missing", `No Docker context names a socket, and none is at ${usual.join(" or ")}.`);
}

const mayUse = (socket: string): boolean => orNull(() => accessSync(socket, constants.W_OK)) !== null;

/** The address of a Docker context: the chosen one, or else the current one. */
function contextHost(configDirectory: string, chosen: string | undefined): string | undefined {
  const read = <Content>(...path: string[]) =>
    orNull(() => JSON.parse(readFileSync(join(configDirectory, ...path), "utf8")) as Content);
  const name = chosen || read<{ currentContext?: string }>("config.json")?.currentContext;
  if (!name || name === "default") return undefined;
  const id = createHash("sha256").update(name).digest("hex");
  const context = read<{ Endpoints?: { docker?: { Host?: string } } }>("contexts/meta", id, "meta.json");
  if (!context) throw new DriverError("engine_missing", `The Docker context ${name} does not exist.`);
  return context.Endpoints?.docker?.Host;
}

/** Options for dockerode that mean this socket. Left unsaid, the others would be filled in from DOCKER_HOST. */
export const onlySocket = (socketPath: string): Docker.DockerOptions => ({
  socketPath,
  protocol: "http",
  host: undefined,
  port: undefined,
  ca: undefined,
});
