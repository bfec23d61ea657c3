import { resolve } from "node:path";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/cluster/**/*.test.ts"],
    globalSetup: ["test/support/global-setup.ts", "test/cluster/harness/global-setup.ts"],
    env: { NODE_COMPILE_CACHE: resolve("node_modules/.cache/tests") },
    // Some files disturb the one node. Within a file, tests mostly wait for it, and may do so together.
    maxWorkers: 1,
    isolate: false,
    maxConcurrency: 12,
    testTimeout: 300_000,
    hookTimeout: 180_000,
  },
});
