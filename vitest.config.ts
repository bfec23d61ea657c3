import { availableParallelism } from "node:os";
import { resolve } from "node:path";
import { defineConfig } from "vitest/config";

/** These start and kill a Node process for nearly every step, which takes as long as all the other tests together. */
const processes = ["test/{cli,recovery}/**/*.test.ts", "test/supervisor/{processes,judge}.test.ts"];

export default defineConfig(({ mode }) => ({
  test: {
    include: mode === "processes" ? processes : ["test/**/*.test.ts"],
    exclude: mode === "processes" ? [] : ["test/containers/**", ...processes],
    globalSetup: ["test/support/global-setup.ts"],
    env: { NODE_COMPILE_CACHE: resolve("node_modules/.cache/tests") },
    // Tests spend much of their time waiting for Postgres and child processes.
    maxWorkers: Math.min(availableParallelism() + 1, 8),
    isolate: false,
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
}));
