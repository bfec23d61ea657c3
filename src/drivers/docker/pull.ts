import { createInterface } from "node:readline";
import type Docker from "dockerode";
import type { DriverFailureReason } from "../../machines/lease/failure.ts";
import { failWith, statusOf } from "../sdk.ts";
import type { DockerDriverOptions } from "./options.ts";

/** An engine passes a registry's refusal on as text, with any status or in the midst of its progress reports. */
const reasonsByText: ReadonlyArray<readonly [RegExp, DriverFailureReason]> = [
  [/no space left/i, "disk_full"],
  [/toomanyrequests|too many requests/i, "capacity"],
  [/invalid reference format/i, "invalid_spec"],
  [
    /manifest unknown|name unknown|blob unknown|unknown blob|not found|does not exist|no matching manifest/i,
    "image_missing",
  ],
  [/unauthorized|authentication required|no basic auth|denied|invalid username/i, "unauthorized"],
];

/** The host in an image's name. A first part with no dot or port is a user of Docker Hub. */
export function registryOf(image: string): string {
  const [, host] = /^(localhost|[^/]*[.:][^/]*)\//.exec(image) ?? [];
  return host ?? "docker.io";
}

/** Has the engine fetch an image. A login goes only to the registry that it is for. */
export async function pullImage(
  docker: Docker,
  image: string,
  { registries = {} }: DockerDriverOptions,
  abortSignal: AbortSignal,
): Promise<void> {
  const serveraddress = registryOf(image);
  const login = Object.hasOwn(registries, serveraddress) ? registries[serveraddress] : undefined;
  // A pull makes no container, so whatever else stops it can be waited out.
  const refuse = failWith(
    "Docker",
    (text) => reasonsByText.find(([words]) => words.test(String(text)))?.[1] ?? "unavailable",
  );
  const input = await docker
    .pull(image, { abortSignal, authconfig: login && { ...login, serveraddress } })
    .catch((error: unknown) => (statusOf(error) === undefined ? Promise.reject(error) : refuse(error)));
  for await (const line of createInterface({ input })) {
    if (/"error(Detail)?":/.test(line)) refuse(line);
  }
}
