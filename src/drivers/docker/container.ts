import { existsSync, statSync } from "node:fs";
import type Docker from "dockerode";
import { type AcquireCall, DriverError } from "../driver.ts";
import { resourceName } from "../resource.ts";
import { readSpec } from "../sdk.ts";
import { bind, workspaceMounts } from "./mounts.ts";
import { type DockerDriverOptions, DockerSpec } from "./options.ts";

// Process 1 keeps the container up, reaps orphans as it waits, and leaves at once when it is asked to.
const idle = "trap 'exit 0' TERM; while :; do sleep 86400 & wait $!; done";

/** The request that makes a lease's container, and whether its image may be pulled. */
export async function containerFor(
  call: AcquireCall,
  options: DockerDriverOptions,
  docker: Docker,
): Promise<Docker.ContainerCreateOptions & { name: string; Image: string; pull: boolean }> {
  const spec = readSpec(DockerSpec, options.defaults, call.spec);
  if (!spec.image) throw new DriverError("invalid_spec", "No image is named; set one in the spec or in the defaults.");
  const workspacePath = options.remote ? null : call.workspacePath;
  const owner = workspacePath === null ? null : statSync(workspacePath, { throwIfNoEntry: false });
  if (owner === undefined) throw new DriverError("not_found", "The workspace to mount does not exist.");
  const lacksSource = !options.remote && options.mounts?.some(({ source }) => !existsSync(source));
  if (lacksSource && (await makesMissingSources(docker))) {
    throw new DriverError("not_found", "The source of one of the driver's mounts does not exist.");
  }
  return {
    name: resourceName(call),
    Image: spec.image,
    pull: spec.pull ?? false,
    Labels: call.labels,
    Entrypoint: ["/bin/sh", "-c"],
    Cmd: [idle],
    User: spec.user ?? (owner ? await userFor(owner, docker) : undefined),
    HostConfig: {
      AutoRemove: false,
      Privileged: options.privileged ?? false,
      SecurityOpt: options.privileged ? [] : ["no-new-privileges"],
      NetworkMode: spec.network,
      NanoCpus: spec.cpus && Math.round(spec.cpus * 1e9),
      Memory: spec.memoryBytes,
      PidsLimit: spec.pidsMax,
      Mounts: [
        ...(workspacePath === null ? [] : workspaceMounts(workspacePath)),
        ...(options.mounts ?? []).map(({ source, target, readOnly = false }) => bind(source, readOnly, target)),
      ],
    },
  };
}

/** As the checkout's owner, git trusts it, and what the run writes there can be removed afterwards. */
async function userFor({ uid, gid }: { uid: number; gid: number }, docker: Docker): Promise<string> {
  const { SecurityOptions }: { SecurityOptions?: string[] } = uid === 0 ? {} : await docker.info();
  // A rootless engine shows its own user's files as root's.
  return SecurityOptions?.includes("name=rootless") ? "0:0" : `${uid}:${gid}`;
}

/** Podman makes an empty directory for a missing source. Docker refuses, or finds the path in its virtual machine. */
async function makesMissingSources(docker: Docker): Promise<boolean> {
  if (process.platform !== "linux") return false;
  const { Components }: Partial<Docker.DockerVersion> = await docker.version();
  return Components?.some(({ Name }) => Name.startsWith("Podman")) ?? false;
}
