// A remote driver for tests. It imports nothing of Vitest's, so that `serve --config` can load it.
import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { type Driver, DriverError, type ListedResource } from "../../src/drivers/driver.ts";
import { fenced } from "../../src/drivers/fence.ts";
import { hasLabels, resourceName } from "../../src/drivers/resource.ts";
import { endProcesses, findProcesses, signal } from "../../src/process/end.ts";
import { hasCode } from "../../src/process/errors.ts";
import { list, readText, replace } from "../../src/runner/state/files.ts";
import { connectTo, type Network, networkFile, networkOf, type Trouble } from "./remote-stream.ts";

export interface RemoteDriverOptions {
  /** Holds all state, so drivers with the same one see the same sandboxes. */
  readonly directory: string;
  readonly name?: string;
  /** The image's variables. `PATH` decides which Node it has. */
  readonly env?: Readonly<Record<string, string>>;
  /** Gives each start of a sandbox a pid namespace and a host name of its own. Needs root. */
  readonly isolated?: boolean;
  /** Gives each sandbox a disk of this size, which `fillDisk` can fill. Needs root. */
  readonly diskBytes?: number;
}

/** One sandbox, as a test can handle it behind Moorline's back. */
export class RemoteSandbox {
  readonly ref: string;
  readonly path: string;
  /** Where processes start. It is also their `HOME`, which gives away even those that have detached. */
  readonly home: string;
  readonly #options: RemoteDriverOptions;

  constructor(options: RemoteDriverOptions, ref: string) {
    this.#options = options;
    this.ref = ref;
    this.path = join(options.directory, ref);
    this.home = join(this.path, "home");
  }

  get record(): ListedResource | null {
    return JSON.parse(readText(join(this.path, "record.json")) ?? "null");
  }

  get state(): "running" | "stopped" | "gone" {
    return !this.record ? "gone" : fs.existsSync(join(this.path, "running")) ? "running" : "stopped";
  }

  get network(): Network {
    return networkOf(this.path);
  }

  /** Every command that `exec` has started here. */
  get commands(): string[][] {
    return JSON.parse(`[${(readText(join(this.path, "commands")) ?? "").slice(0, -2)}]`);
  }

  /** Its live processes, by the pids that they have outside. */
  processes(): ReturnType<typeof findProcesses> {
    return findProcesses({ marker: { name: "HOME", value: this.home }, directory: this.home });
  }

  async make(labels: ListedResource["labels"]): Promise<void> {
    if (this.record) return;
    const { diskBytes } = this.#options;
    fs.mkdirSync(this.home, { recursive: true });
    if (diskBytes) execFileSync("mount", ["-t", "tmpfs", "-o", `size=${diskBytes}`, "tmpfs", this.home]);
    await this.start();
    replace(join(this.path, "record.json"), JSON.stringify({ ref: this.ref, labels, createdAt: Date.now() }));
  }

  async start(): Promise<void> {
    if (this.state === "running") return;
    replace(join(this.path, "running"), this.#options.isolated ? await this.#startNamespaces() : "");
  }

  /** Kills every process at one instant, as pulling the plug would, and keeps the files. */
  async stop(): Promise<void> {
    const [running, stopping] = [join(this.path, "running"), join(this.path, "stopping")];
    if (fs.existsSync(running)) fs.renameSync(running, stopping);
    for (const each of this.processes()) signal(each, "SIGSTOP");
    await endProcesses({ marker: { name: "HOME", value: this.home }, directory: this.home }, { graceMs: 0 });
    fs.rmSync(stopping, { force: true });
  }

  async remove(): Promise<void> {
    const existed = this.record !== null;
    fs.rmSync(join(this.path, "record.json"), { force: true });
    await this.stop();
    if (existed && this.#options.diskBytes) execFileSync("umount", ["--lazy", this.home]);
    fs.rmSync(this.path, { recursive: true, force: true, maxRetries: 3 });
  }

  /** Cuts the streams that are open now. */
  cut(): void {
    const network = networkOf(this.path);
    replace(networkFile(this.path), JSON.stringify({ ...network, cuts: network.cuts + 1 }));
  }

  /** Holds until it is called with null. A stream that has met it never recovers. */
  trouble(trouble: Trouble | null): void {
    replace(networkFile(this.path), JSON.stringify({ ...networkOf(this.path), trouble }));
  }

  fillDisk(): void {
    const { diskBytes } = this.#options;
    if (!diskBytes) throw new Error("Only a driver with diskBytes has disks to fill.");
    try {
      fs.appendFileSync(join(this.home, "filler"), Buffer.alloc(diskBytes + 1));
    } catch (error) {
      if (!hasCode(error, "ENOSPC")) throw error;
    }
  }

  freeDisk(): void {
    fs.rmSync(join(this.home, "filler"));
  }

  /** Starts a process inside. */
  async spawn(command: readonly string[]) {
    const first = readText(join(this.path, "running"));
    const enter = first ? ["nsenter", "--target", first, "--pid", "--mount", "--uts", `--wd=${this.home}`] : [];
    const [program = "", ...args] = [...enter, ...command];
    fs.appendFileSync(join(this.path, "commands"), `${JSON.stringify(command)},\n`);
    const child = spawn("/bin/sh", ["-c", 'exec "$0" "$@"', program, ...args], this.#place());
    await once(child, "spawn");
    return child;
  }

  #place() {
    const PATH = [dirname(process.execPath), process.env.PATH].join(delimiter);
    return { cwd: this.home, env: { PATH, ...this.#options.env, HOME: this.home }, detached: true };
  }

  /** Gives the pid of the namespaces' first process, which only reaps orphans. */
  async #startNamespaces(): Promise<string> {
    const init = `echo ${randomUUID()} >/proc/sys/kernel/hostname; echo up; while :; do sleep 3600 & wait; done`;
    const flags = ["--pid", "--uts", "--fork", "--kill-child", "--mount-proc", "--propagation", "slave"];
    const outside = spawn("unshare", [...flags, "sh", "-c", init], {
      ...this.#place(),
      stdio: ["ignore", "pipe", "ignore"],
    });
    await once(outside.stdout, "data");
    outside.stdout.destroy();
    outside.unref();
    return fs.readFileSync(`/proc/${outside.pid}/task/${outside.pid}/children`, "utf8").trim();
  }
}

export interface RemoteDriver extends Driver {
  readonly exec: NonNullable<Driver["exec"]>;
  sandbox(ref: string): RemoteSandbox;
  /** Those that exist, oldest first. */
  sandboxes(): RemoteSandbox[];
  /** Removes them all, with their processes. */
  dispose(): Promise<void>;
}

/** Its sandboxes are directories with real processes. */
export function remoteDriver(given: RemoteDriverOptions): RemoteDriver {
  fs.mkdirSync(given.directory, { recursive: true });
  const options = { ...given, directory: fs.realpathSync(given.directory) };
  const sandbox = (ref: string) => new RemoteSandbox(options, ref);
  const sandboxes = () =>
    list(options.directory)
      .map(sandbox)
      .flatMap((each) => (each.record ? [{ each, at: each.record.createdAt }] : []))
      .sort((a, b) => a.at - b.at)
      .map(({ each }) => each);

  function reach(ref: string): RemoteSandbox {
    if (!/^[\w-]+$/.test(ref)) throw new DriverError("invalid_spec");
    if (networkOf(sandbox(ref).path).trouble === "unreachable") throw new DriverError("unavailable");
    return sandbox(ref);
  }
  const change =
    <const Answer>(method: "stop" | "start" | "remove", answer: Answer) =>
    async ({ ref }: { readonly ref: string }) =>
      reach(ref).state === "gone" ? ("gone" as const) : (await sandbox(ref)[method](), answer);

  const exec: RemoteDriver["exec"] = async ({ ref, command, signal }) => {
    const found = reach(ref);
    if (found.state !== "running") throw new DriverError("not_found", `The sandbox is ${found.state}.`);
    return connectTo(await found.spawn(command), found.path, signal);
  };
  const driver = fenced(
    {
      name: options.name ?? "remote",
      async acquire(call) {
        await reach(resourceName(call)).make(call.labels);
        return { ref: resourceName(call) };
      },
      inspect: async ({ ref }) =>
        fs.existsSync(join(reach(ref).path, "stopping")) ? "in_transition" : reach(ref).state,
      stop: change("stop", "stopped"),
      resume: change("start", "running"),
      destroy: change("remove", "destroyed"),
      list: async ({ labels }) =>
        sandboxes().flatMap(({ record }) => (record && hasLabels(record.labels, labels) ? [record] : [])),
      exec,
    },
    { stateDirectory: join(options.directory, ".generations") },
  );
  const dispose = async () => {
    for (const each of sandboxes()) await each.remove();
  };
  return { exec, ...driver, sandbox, sandboxes, dispose };
}
