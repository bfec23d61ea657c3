import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { endProcesses } from "../../src/process/end.ts";
import { registryIn, type Service, socketIn } from "./engine.ts";
import { Forwarder } from "./forward.ts";

/** A service that nobody stops leaves by itself after this long without a call. It has none while Docker is tested. */
const idleSeconds = 3600;

// crun cannot use a hybrid cgroup layout, and the default limits are above what some machines allow.
const configuration = (directory: string): string => `
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
netns = "none"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
tmp_dir = "${directory}/tmp"
# Otherwise a monitor process lingers for five minutes after each exec.
exit_command_delay = 5
[network]
network_config_dir = "${directory}/networks"
`;

/** A private Podman that serves the Docker API. */
export async function startPodman(directory: string): Promise<Service> {
  const door = await new Forwarder({ path: registryIn(directory) }).listen();
  const registryHost = `127.0.0.1:${door.port}`;
  const env = {
    PATH: process.env.PATH,
    HOME: directory,
    CONTAINERS_CONF: join(directory, "containers.conf"),
    CONTAINERS_REGISTRIES_CONF: join(directory, "registries.conf"),
  };
  await writeFile(env.CONTAINERS_CONF, configuration(directory));
  await writeFile(env.CONTAINERS_REGISTRIES_CONF, `[[registry]]\nlocation = "${registryHost}"\ninsecure = true\n`);
  const storage = ["--root", join(directory, "root"), "--runroot", join(directory, "run"), "--storage-driver", "vfs"];
  const serve = ["system", "service", `--time=${idleSeconds}`, `unix://${socketIn(directory)}`];
  const service = spawn("podman", [...storage, ...serve], { env, cwd: directory, stdio: "ignore" });
  const exited = once(service, "exit");

  async function stop(): Promise<void> {
    service.kill();
    await Promise.all([exited, door.close()]);
    // Monitors of past commands would bring the directory back as they clean up.
    await endProcesses({ marker: { name: "CONTAINERS_CONF", value: env.CONTAINERS_CONF } }, { graceMs: 0 });
  }
  return { process: service, registryHost, stop };
}
