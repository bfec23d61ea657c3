import { resolve } from "node:path";
import { defineConfig } from "vitest/config";

const on = (name: string, include: string) => ({
  extends: false,
  test: {
    name,
    include: [include],
    globalSetup: ["test/containers/global-setup.ts"],
    env: {
      NODE_COMPILE_CACHE: resolve("node_modules/.cache/tests"),
      XDG_STATE_HOME: resolve("node_modules/.cache/state"),
    },
    // Tests spend most of their time waiting for an engine.
    maxWorkers: 3,
    maxConcurrency: 3,
    isolate: false,
    fsModuleCache: true,
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});

export default defineConfig({
  test: {
    globalSetup: ["test/support/global-setup.ts"],
    // What is the same on any engine is in docker-only.
    projects: [on("docker", "test/containers/**/*.test.ts"), on("podman", "test/containers/*.test.ts")],
  },
});
