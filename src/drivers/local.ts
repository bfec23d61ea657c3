import { rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { diskFaultOf } from "../causes.ts";
import { deleteTree, exists } from "../disk.ts";
import { limits } from "../limits.ts";
import { endProcesses } from "../process/end.ts";
import { type Driver, DriverError, type ResourceCall } from "./driver.ts";
import { fenced } from "./fence.ts";
import { type Found, LocalDirectory, recordOf, stopMarkOf } from "./local-directory.ts";
import { hasLabels } from "./resource.ts";

/** Settings of the local driver. */
interface LocalDriverOptions {
  /** Holds every resource. It is made if it is missing, and may be moved while no supervisor uses it. */
  readonly directory: string;
}

type Method<Answer> = (call: ResourceCall) => Promise<Answer>;

const markerName = "MOORLINE_RESOURCE";

/** A resource is a private directory on this machine, whose first path is its ref, and the processes started in it. */
export function localDriver(options: LocalDriverOptions): Driver {
  const directory = new LocalDirectory(options.directory);

  const driver = fenced(
    {
      name: "local",
      local: true,
      usesWorkspacePath: false,

      acquire: async (call) => ({ ref: await directory.make(call) }),

      async inspect(call) {
        const { path, isPresent } = await directory.find(call);
        if (!isPresent) return "gone";
        return (await exists(stopMarkOf(path))) ? "stopped" : "running";
      },

      async stop(call) {
        const found = await directory.find(call);
        if (!found.isPresent) return clear(call, found, "gone");
        await endAll(call, found);
        // Only `inspect` reads the mark, so a disk that refuses it does not make the stop fail.
        await writeFile(stopMarkOf(found.path), "").catch((error: unknown) => {
          if (diskFaultOf(error) === null) throw error;
        });
        return "stopped";
      },

      resume: async (call) => resume(call, await directory.find(call)),

      async destroy(call) {
        const found = await directory.find(call);
        return clear(call, found, found.isPresent ? "destroyed" : "gone");
      },

      list: async ({ labels }) => (await directory.list()).filter((resource) => hasLabels(resource.labels, labels)),

      async launch(call) {
        const found = await directory.find(call);
        if ((await resume(call, found)) === "gone") throw vanished();
        const { command, env, cwd } = call.launch;
        const ceiling = { GIT_CEILING_DIRECTORIES: dirname(found.path) };
        return { command, env: { ...ceiling, ...env, [markerName]: found.ref }, cwd: cwd ?? found.path };
      },
    },
    { stateDirectory: join(directory.path, ".generations") },
  );

  /** Comes before the fence, which would write where the directory should be and so make it seem to be there. */
  const unlessLost =
    <Call extends ResourceCall, Answer>(
      method: (call: Call) => Promise<Answer>,
      whenMissing: Method<Answer>,
      whenAway: Method<Answer> = refuse,
    ) =>
    async (call: Call): Promise<Answer> => {
      const standing = await directory.standing();
      if (standing === "here" || (await directory.find(call)).isPresent) return method(call);
      return (standing === "missing" ? whenMissing : whenAway)(call);
    };

  const ended: Method<"gone"> = async (call) => {
    await endAll(call, await directory.find(call));
    return "gone";
  };
  const refuse = async (): Promise<never> => {
    throw new DriverError("not_found", `${directory.path} has been moved or unmounted; bring it back, or restart.`);
  };

  return {
    ...driver,
    inspect: unlessLost(driver.inspect.bind(driver), async () => "gone" as const),
    stop: unlessLost(driver.stop.bind(driver), ended),
    resume: unlessLost(driver.resume.bind(driver), ended),
    // Its files are not wanted, and `gc` finds them if they come back.
    destroy: unlessLost(driver.destroy.bind(driver), ended, ended),
    ...(driver.launch && { launch: unlessLost(driver.launch.bind(driver), () => Promise.reject(vanished())) }),
  };
}

const vanished = (): DriverError => new DriverError("outcome_unknown", "The lease's directory is gone.");

async function resume(call: ResourceCall, found: Found): Promise<"running" | "gone"> {
  if (!found.isPresent) return clear(call, found, "gone");
  await rm(stopMarkOf(found.path), { force: true });
  return "running";
}

async function endAll({ deadline, signal }: ResourceCall, { ref, path }: Found): Promise<void> {
  const graceMs = Math.min(limits.stopGraceMsMax, (deadline - Date.now()) / 2);
  const selector = { marker: { name: markerName, value: ref }, directory: path };
  const { survivors } = await endProcesses(selector, { graceMs, signal });
  if (survivors.length > 0) throw new DriverError("in_transition", `Processes ${survivors.join(", ")} outlived KILL.`);
}

/** Removes whatever is left of a resource. */
async function clear<const Answer>(call: ResourceCall, found: Found, answer: Answer): Promise<Answer> {
  await endAll(call, found);
  await deleteTree(found.path);
  await rm(stopMarkOf(found.path), { force: true });
  await rm(recordOf(found.path), { force: true });
  return answer;
}
