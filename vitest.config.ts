import { availableParallelism } from "node:os";
import { resolve } from "node:path";
import { defineConfig } from "vitest/config";

/** These start a process or a browser for nearly every step, or replay every path with every crash. */
const slow = [
  "test/{cli,exports,recovery,remote,runner,upgrade}/**/*.test.ts",
  "test/sandbox/{bundled,faults,program,runners,stops,tools}.test.ts",
  "test/connecting/failover.test.ts",
  "test/drivers/{exec-conformance,hosted,hosted-exec}.test.ts",
  "test/embedding/scripted.test.ts",
  "test/runs/{approvals,waking}.test.ts",
  "test/sharing/erasing.test.ts",
  "test/providers/{git/*,conformance,plugin}.test.ts",
  "test/supervisor/{processes,judge,network,retiring}.test.ts",
  "test/model/{paths,integration,world}.test.ts",
  "test/workspaces/{git,plugin,setup}.test.ts",
  "test/dashboard/!(files|turns).test.ts",
];

/** The slowest of those, for which CI has no time. */
const long = [
  "test/cli/{accidents,commands,data-dir,finding,finding-again,maintenance,operating,project,remotes,storage,ways-out}.test.ts",
  "test/exports/{judging,property,restoring}.test.ts",
  "test/providers/{conformance,git/{moves,provider,submodules}}.test.ts",
  "test/recovery/{containers,handover,moving,restarts}.test.ts",
  "test/remote/workspaces.test.ts",
  "test/drivers/hosted-exec.test.ts",
  "test/upgrade/rolling.test.ts",
];

const quick = { include: ["test/**/*.test.ts"], exclude: ["test/{agents,cluster,containers}/**", ...slow] };
const others: Record<string, typeof quick> = {
  slow: { include: slow, exclude: long },
  long: { include: long, exclude: [] },
};

export default defineConfig(({ mode }) => ({
  test: {
    ...(others[mode] ?? quick),
    globalSetup: ["test/support/global-setup.ts"],
    env: {
      NODE_COMPILE_CACHE: resolve("node_modules/.cache/tests"),
      XDG_STATE_HOME: resolve("node_modules/.cache/state"),
    },
    // Tests spend much of their time waiting for Postgres and child processes.
    maxWorkers: Math.min(availableParallelism() + 1, 8),
    // Loading the source once for each worker saves a second a file. Only slow tests replace modules.
    isolate: mode in others,
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
}));
