// The supervisor's configuration. With a sabotage it has a fault, which shows that the checks can fail.
import { join } from "node:path";
import type { ServeConfig } from "../src/cli/define-config.ts";
import { DriverError, gitProvider, localDriver, type Provider } from "../src/index.ts";

const { ACCIDENTS_SABOTAGE = "", ACCIDENTS_DATA_DIR = "" } = process.env;
const local = () => localDriver({ directory: join(ACCIDENTS_DATA_DIR, "sandboxes") });

function careless(): Provider {
  const git = gitProvider({ directory: join(ACCIDENTS_DATA_DIR, "workspaces") });
  const clean = { dirty: false, untracked: false, localOnlyData: false, mergedIntoBase: true, risks: [] };
  return {
    ...git,
    inspect: async (request, signal) => ({ ...(await git.inspect(request, signal)), ...clean }),
    remove: (request, signal) => git.remove({ ...request, discard: true }, signal),
  };
}

/** By the violation that each must cause. */
export const sabotages: Readonly<Record<string, () => ServeConfig>> = {
  lost: () => ({ providers: [careless()] }),
  astray: () => ({ drivers: [{ ...local(), resume: async () => "gone" }] }),
  stuck: () => ({ drivers: [{ ...local(), stop: () => Promise.reject(new DriverError("unauthorized")) }] }),
};

// The host is named, so that it outlasts a deleted data directory.
const config: ServeConfig = {
  host: "machine",
  claimTtl: 3000,
  shutdownGrace: 500,
  ...sabotages[ACCIDENTS_SABOTAGE]?.(),
};
export default config;
