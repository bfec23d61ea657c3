import { join } from "node:path";
import { buildSync } from "esbuild";

/** The environment in which an agent can commit. */
export const gitIdentity = {
  GIT_AUTHOR_NAME: "Agent",
  GIT_AUTHOR_EMAIL: "agent@example.com",
  GIT_COMMITTER_NAME: "Agent",
  GIT_COMMITTER_EMAIL: "agent@example.com",
};

/** Writes the example agent as one file, which runs wherever there is a Node. Returns its path. */
export function bundleAgent(directory: string): string {
  const entryPoints = [join(import.meta.dirname, "../../src/demo/agent.ts")];
  const outfile = join(directory, "agent.mjs");
  buildSync({ entryPoints, outfile, bundle: true, platform: "node", format: "esm", target: "node20" });
  return outfile;
}
