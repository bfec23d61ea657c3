import { fork } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import type { Hooks, Options, Provider } from "../src/index.ts";

export interface NodeSetup {
  /** Only what can be written as JSON. */
  readonly options: Options;
  /** Where the far side is served. */
  readonly port: number;
  /** How far ahead the process's wall clock is. */
  readonly skewMs?: number;
  readonly contract?: Provider["contract"];
  readonly hooks?: readonly (keyof Hooks)[];
  /** The entry point of another build to run. */
  readonly build?: string;
  /** Where remote sandboxes are. With this it also has the host's own kind. */
  readonly sandboxes?: string;
}

/** A supervisor in a process of its own. It ends by itself when the far side goes. */
export interface NodeProcess {
  /** False if it ended before it was supervising. */
  readonly ready: Promise<boolean>;
  /** Its exit code, or null if a signal ended it. */
  readonly exited: Promise<number | null>;
  /** All that it has logged. */
  output(): string;
  signal(name: NodeJS.Signals): void;
  kill(): Promise<unknown>;
}

export function spawnNode(setup: NodeSetup): NodeProcess {
  const main = fileURLToPath(new URL("node-main.ts", import.meta.url));
  // Nodes are started over and over, and most of a start is compiling.
  const cache = fileURLToPath(new URL("../node_modules/.cache/compiled", import.meta.url));
  const env = { ...process.env, NODE_COMPILE_CACHE: cache };
  const child = fork(main, [JSON.stringify(setup)], { execArgv: [], env, silent: true });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream?.on("data", (chunk) => (output += chunk));
  // A frozen process would not notice that we had gone.
  const killNow = () => void child.kill("SIGKILL");
  process.on("exit", killNow);
  const exited = once(child, "close").then(([code]) => {
    process.off("exit", killNow);
    return code as number | null;
  });
  return {
    ready: Promise.race([once(child, "message").then(() => true), exited.then(() => false)]),
    exited,
    output: () => output,
    signal: (name) => void child.kill(name),
    kill: () => {
      killNow();
      return exited;
    },
  };
}
