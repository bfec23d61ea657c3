import { gunzipSync } from "node:zlib";
import { packed } from "../../embedded/contents.ts";
import { version } from "../../http/version.ts";
import type { Runners } from "../runners.ts";
import { paths } from "../state/layout.ts";
import { install } from "./install.ts";
import { methods } from "./methods.ts";
import { spawn } from "./spawn.ts";

/** Writes the program out for the runner of `directory`, unless it is there, and gives its path. */
export async function installBeside(directory: string): Promise<string> {
  const { digest, gzipped } = await packed("program");
  return install({ digest, bytes: () => gunzipSync(gzipped) }, paths.programs(directory));
}

/** The runners of this machine. It keeps no state: all of that is in their directories. */
export const runners: Runners = {
  ...methods,
  program: async () => ({ version, digest: (await packed("program")).digest }),
  spawn: (request, signal) => spawn(request, signal, () => installBeside(request.directory)),
};
