import { createHash } from "node:crypto";
import { accessSync, constants, existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type Docker from "dockerode";
import { orNull } from "../../process/errors.ts";
import { DriverError } from "../driver.ts";

const unix = "unix://";

/** The engine's Unix socket, looked for as the `docker` command does, and then in the usual places. */
export function findEngine(env: NodeJS.ProcessEnv, systemSocket = "/var/run/docker.sock"): string {
  if (env.DOCKER_HOST && !env.DOCKER_HOST.startsWith(unix)) {
    throw new DriverError("engine_missing", "DOCKER_HOST is not a unix:// socket; give the driver a socketPath.");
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
