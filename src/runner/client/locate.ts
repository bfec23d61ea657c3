import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import type { Runner } from "../../machines/run/runner.ts";
import type { Runners } from "../runners.ts";
import { paths } from "../state/layout.ts";
import { runners } from "./index.ts";

/**
 * The runners as a node with this data directory finds them. A stored directory is absolute, and stale once the data
 * directory has moved. One that is still there wins: it may be another node's, or the original of a copy.
 */
export function runnersIn(dataDir: string): Runners {
  const located = <At extends Pick<Runner, "directory">>(at: At): At =>
    existsSync(at.directory) || existsSync(paths.archives(at.directory))
      ? at
      : { ...at, directory: join(dataDir, "runners", basename(at.directory)) };
  return {
    program: () => runners.program(),
    spawn: (at, ...rest) => runners.spawn(located(at), ...rest),
    begin: (at, ...rest) => runners.begin(located(at), ...rest),
    watch: (at, ...rest) => runners.watch(located(at), ...rest),
    terminate: (at, ...rest) => runners.terminate(located(at), ...rest),
    examine: (at, ...rest) => runners.examine(located(at), ...rest),
    setAside: (at) => runners.setAside(located(at)),
    clear: (at) => runners.clear(located(at)),
    attach: (at, ...rest) => runners.attach(located(at), ...rest),
    activate: (at, ...rest) => runners.activate(located(at), ...rest),
    confirm: (at, ...rest) => runners.confirm(located(at), ...rest),
    readHandover: (at) => runners.readHandover(located(at)),
    bootstrap: (at) => runners.bootstrap(located(at)),
    authenticate: (at, ...rest) => runners.authenticate(located(at), ...rest),
  };
}
