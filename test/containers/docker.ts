import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import type { Service } from "./engine.ts";

const programs = join(import.meta.dirname, "../../node_modules/.cache/docker");
/** They are in a network of its own, where every port is free. */
const [tlsPort, registryPort] = ["2376", "5000"];

/** Debian's Docker, unpacked and not installed, since installing it would start an engine for the whole machine. */
async function unpack(): Promise<void> {
  if (existsSync(programs)) return;
  await mkdir(dirname(programs), { recursive: true });
  const cwd = await mkdtemp(`${programs}-`);
  const download = "apt-get download -qq docker.io containerd";
  const script = `{ ${download} || { apt-get update -qq && ${download}; }; } && for p in *.deb; do dpkg -x $p all; done`;
  await promisify(execFile)("sh", ["-ec", script], { cwd });
  await rename(join(cwd, "all"), programs);
  await rm(cwd, { recursive: true });
}

/** A private Docker, which can reach nothing but its own loopback. */
export async function startDocker(directory: string): Promise<Service> {
  await unpack();
  const PATH = `${programs}/usr/sbin:${programs}/usr/bin:${dirname(process.execPath)}:/usr/sbin:/usr/bin:/sbin:/bin`;
  const namespaces = ["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"];
  const command = [join(import.meta.dirname, "dockerd"), directory, tlsPort, registryPort];
  const service = spawn("unshare", [...namespaces, ...command], {
    env: { PATH, HOME: directory },
    stdio: ["pipe", "ignore", "inherit"],
  });
  const exited = once(service, "exit");

  async function stop(): Promise<void> {
    service.stdin.destroy();
    await exited;
  }
  return { process: service, registryHost: `127.0.0.1:${registryPort}`, stop };
}
