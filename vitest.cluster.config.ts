import { resolve } from "node:path";
import { defineConfig } from "vitest/config";

/** It stops the one node's kubelet, so it goes last, and alone. */
const disturbing = "test/cluster/streams.test.ts";

const group = (name: string, groupOrder: number, files: { include: string[]; exclude?: string[] }) => ({
  extends: false,
  test: {
    name,
    ...files,
    sequence: { groupOrder },
    env: { NODE_COMPILE_CACHE: resolve("node_modules/.cache/tests") },
    // Tests mostly wait for the cluster, and do so together.
    maxWorkers: 2,
    maxConcurrency: 12,
    isolate: false,
    fsModuleCache: true,
    testTimeout: 300_000,
    hookTimeout: 180_000,
  },
});

export default defineConfig({
  test: {
    globalSetup: ["test/support/global-setup.ts", "test/cluster/harness/global-setup.ts"],
    projects: [
      group("together", 0, { include: ["test/cluster/**/*.test.ts"], exclude: [disturbing] }),
      group("alone", 1, { include: [disturbing] }),
    ],
  },
});
