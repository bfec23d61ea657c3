import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type Docker from "dockerode";
import { DriverError } from "../driver.ts";

/** The engine's Unix socket: the given one, or where the `docker` command would look. */
export function engineSocket(given: string | undefined): string {
  if (given) return resolve(given);
  const host = process.env.DOCKER_HOST;
  if (host?.startsWith("unix://")) return resolve(host.slice("unix://".length));
  if (host) throw new DriverError("invalid_spec", "DOCKER_HOST is not a unix:// socket; give the driver a socketPath.");
  const desktop = join(homedir(), ".docker/run/docker.sock");
  return existsSync(desktop) ? desktop : "/var/run/docker.sock";
}

/** Options for dockerode that mean this socket. Left unsaid, the others would be filled in from DOCKER_HOST. */
export const onlySocket = (socketPath: string): Docker.DockerOptions => ({
  socketPath,
  protocol: "http",
  host: undefined,
  port: undefined,
  ca: undefined,
});
