// A container's mounts are fixed when it is made, and the workspace may have been moved or made afresh since.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type Docker from "dockerode";
import { DriverError, labelKeys } from "../driver.ts";
import { closing, exitCode } from "./exec.ts";
import type { DockerDriverOptions } from "./options.ts";

const notThere = 3;

/** The checkout and git directories that one of our containers mounts. Each has the same path inside as here. */
export function workspacePaths(
  { Config, Mounts }: Docker.ContainerInspectInfo,
  options: DockerDriverOptions,
): string[] {
  if (options.remote || !Config.Labels?.[labelKeys.lease]) return [];
  // Docker Desktop puts a prefix before the source.
  return Mounts.filter(({ Type, RW, Source, Destination }) => Type === "bind" && RW && Source.endsWith(Destination))
    .map(({ Destination }) => Destination)
    .filter((path) => !options.mounts?.some(({ target }) => target === path));
}

/** Left to itself, an engine may make an empty directory at the old path. */
export function refuseIfMoved(paths: readonly string[]): void {
  const missing = paths.find((path) => !existsSync(path));
  if (missing) throw new DriverError("workspace_moved", `The container mounts ${missing}, which is no longer there.`);
}

/** Whether a running container still holds a checkout that was deleted, and not the one that has its path now. */
export async function holdsDeletedCheckout(
  container: Docker.Container,
  paths: readonly string[],
  abortSignal: AbortSignal,
): Promise<boolean> {
  const link = paths.map((path) => join(path, ".git")).find((path) => existsSync(path));
  if (!link) return false;
  const Cmd = ["/bin/sh", "-c", `[ -e "$1" ] || exit ${notThere}`, "moorline", link];
  const exec = await container.exec({ Cmd, AttachStdout: true, abortSignal });
  const output = await exec.start({ abortSignal });
  await closing(output.on("error", () => {}).resume());
  return (await exitCode(exec, abortSignal)) === notThere;
}
