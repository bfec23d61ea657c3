import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chmod, cp, mkdir, mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { answers } from "../../src/postgres/ownership.ts";
import { endProcesses } from "../../src/process/end.ts";

const run = promisify(execFile);

/** A private Podman that serves the Docker API. It has no network, and one image, with busybox and git. */
export interface Engine {
  readonly socketPath: string;
  readonly image: string;
  /** Removes every container, and then the engine and its files. */
  stop(): Promise<void>;
}

/** A service that nobody stops leaves by itself after this long without a call. */
const idleSeconds = 600;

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

export async function startEngine(): Promise<Engine> {
  // Podman limits the length of its run root.
  const directory = await mkdtemp("/tmp/moorline-engine-");
  const socketPath = join(directory, "engine.sock");
  const image = "localhost/moorline-test";
  const env = { PATH: process.env.PATH, HOME: directory, CONTAINERS_CONF: join(directory, "containers.conf") };
  const storage = ["--root", join(directory, "root"), "--runroot", join(directory, "run"), "--storage-driver", "vfs"];
  const podman = (...args: string[]) => run("podman", [...storage, ...args], { env });

  await writeFile(env.CONTAINERS_CONF, configuration(directory));
  await podman("import", await buildImage(directory), image);
  const serve = ["system", "service", `--time=${idleSeconds}`, `unix://${socketPath}`];
  const service = spawn("podman", [...storage, ...serve], { env, cwd: directory, stdio: "ignore" });
  const exited = once(service, "exit");
  while (!(await answers(socketPath))) {
    if (service.exitCode !== null) throw new Error(`Podman's service exited with code ${service.exitCode}`);
    await sleep(20);
  }

  async function stop(): Promise<void> {
    await podman("rm", "--all", "--force", "--time=0");
    service.kill();
    await exited;
    // Monitors of past commands would bring the directory back as they clean up.
    await endProcesses({ marker: { name: "CONTAINERS_CONF", value: env.CONTAINERS_CONF } }, { graceMs: 0 });
    await rm(directory, { recursive: true, force: true });
  }
  return { socketPath, image, stop };
}

/** A root file system from this machine's own programs, so that no registry is needed. */
async function buildImage(directory: string): Promise<string> {
  const root = join(directory, "image");
  for (const program of ["/bin/busybox", ...(await withLibraries("/usr/bin/git"))]) {
    await cp(program, join(root, program), { dereference: true });
  }
  for (const applet of (await run("/bin/busybox", ["--list"])).stdout.trim().split("\n")) {
    if (applet !== "busybox") await symlink("busybox", join(root, "bin", applet));
  }
  await mkdir(join(root, "tmp"));
  await chmod(join(root, "tmp"), 0o1777);
  const archive = join(directory, "image.tar");
  await run("tar", ["-cf", archive, "-C", root, "."]);
  return archive;
}

/** A program's path and those of its shared libraries. Mount them to use a program of this machine in a container. */
export async function withLibraries(program: string): Promise<string[]> {
  const { stdout } = await run("ldd", [program]);
  return [program, ...(stdout.match(/\/\S+/g) ?? [])];
}
