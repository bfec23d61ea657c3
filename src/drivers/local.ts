import { randomUUID } from "node:crypto";
import { mkdir, readdir, realpath, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { deleteTree, exists, statOf, textOf } from "../disk.ts";
import { limits } from "../limits.ts";
import { endProcesses } from "../process/end.ts";
import { orNull } from "../process/errors.ts";
import { type Driver, DriverError, type ListedResource, type ResourceCall } from "./driver.ts";
import { fenced } from "./fence.ts";
import { hasLabels, resourceName } from "./resource.ts";

/** Settings of the local driver. */
interface LocalDriverOptions {
  /** Holds every resource. It is made if it is missing. */
  readonly directory: string;
}

const markerName = "MOORLINE_RESOURCE";
const namePattern = /^moorline-[a-z0-9-]*-[0-9a-f]{16}$/;

// The record is written before the directory and removed after it, so no crash leaves one that `list` misses.
const recordOf = (ref: string): string => `${ref}.json`;
const stopMarkOf = (ref: string): string => `${ref}.stopped`;

/** A resource is a private directory on this machine, whose path is its ref, and the processes started in it. */
export function localDriver(options: LocalDriverOptions): Driver {
  const directory = resolve(options.directory);

  async function root(): Promise<string> {
    await mkdir(directory, { recursive: true, mode: 0o700 });
    return realpath(directory);
  }

  /** Whether the resource's directory is there. Refuses any path that this driver did not make. */
  async function isPresent(ref: string): Promise<boolean> {
    const inPlace = namePattern.test(basename(ref)) && ref === join(await root(), basename(ref));
    const unrecorded = async (): Promise<boolean> => (await exists(ref)) && !(await exists(recordOf(ref)));
    // A concurrent destroy can remove both between the two looks.
    if (!inPlace || ((await unrecorded()) && (await exists(ref)))) {
      throw new DriverError("invalid_spec", `The local driver did not make this path; it works only in ${directory}.`);
    }
    return (await statOf(ref))?.isDirectory() ?? false;
  }

  async function resume(call: ResourceCall): Promise<"running" | "gone"> {
    if (!(await isPresent(call.ref))) return clear(call, "gone");
    await rm(stopMarkOf(call.ref), { force: true });
    return "running";
  }

  const driver: Driver = {
    name: "local",
    local: true,

    async acquire(call) {
      const ref = join(await root(), resourceName(call));
      if (!(await isPresent(ref))) {
        const draft = join(dirname(ref), `.${randomUUID()}`);
        await writeFile(draft, JSON.stringify({ labels: call.labels, createdAt: Date.now() }), { flush: true });
        await rename(draft, recordOf(ref));
        await rm(stopMarkOf(ref), { force: true });
        await mkdir(ref, { recursive: true, mode: 0o700 });
      }
      return { ref };
    },

    async inspect({ ref }) {
      if (!(await isPresent(ref))) return "gone";
      return (await exists(stopMarkOf(ref))) ? "stopped" : "running";
    },

    async stop(call) {
      if (!(await isPresent(call.ref))) return clear(call, "gone");
      await endAll(call);
      await writeFile(stopMarkOf(call.ref), "");
      return "stopped";
    },

    resume,

    destroy: async (call) => clear(call, (await isPresent(call.ref)) ? "destroyed" : "gone"),

    async list({ labels }) {
      const parent = await root();
      const resources: ListedResource[] = [];
      for (const file of await readdir(parent)) {
        const name = basename(file, ".json");
        const resource = name !== file && namePattern.test(name) ? await readRecord(join(parent, name)) : null;
        if (resource && hasLabels(resource.labels, labels)) resources.push(resource);
      }
      return resources;
    },

    async launch(call) {
      if ((await resume(call)) === "gone") throw new DriverError("outcome_unknown", "The lease's directory is gone.");
      const { command, env, cwd } = call.launch;
      return { command, env: { ...env, [markerName]: call.ref }, cwd: cwd ?? call.ref };
    },
  };
  return fenced(driver, { stateDirectory: join(directory, ".generations") });
}

async function endAll({ ref, deadline, signal }: ResourceCall): Promise<void> {
  const graceMs = Math.min(limits.stopGraceMsMax, (deadline - Date.now()) / 2);
  const selector = { marker: { name: markerName, value: ref }, directory: ref };
  const { survivors } = await endProcesses(selector, { graceMs, signal });
  if (survivors.length > 0) throw new DriverError("in_transition", `Processes ${survivors.join(", ")} outlived KILL.`);
}

/** Removes whatever is left of a resource. */
async function clear<const Answer>(call: ResourceCall, answer: Answer): Promise<Answer> {
  await endAll(call);
  await deleteTree(call.ref);
  await rm(stopMarkOf(call.ref), { force: true });
  await rm(recordOf(call.ref), { force: true });
  return answer;
}

/** A damaged record hides only its own resource. */
async function readRecord(ref: string): Promise<ListedResource | null> {
  const text = await textOf(recordOf(ref));
  const record = orNull(() => JSON.parse(text ?? "") as Partial<ListedResource>);
  return record?.labels && record.createdAt ? { ref, labels: record.labels, createdAt: record.createdAt } : null;
}
