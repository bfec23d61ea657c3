import { defineConfig } from "vitest/config";

const on = (name: string, include: string) => ({
  extends: false,
  test: {
    name,
    include: [include],
    globalSetup: ["test/containers/global-setup.ts"],
    // Tests spend most of their time waiting for an engine.
    maxWorkers: 3,
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});

export default defineConfig({
  test: {
    globalSetup: ["test/support/global-setup.ts"],
    projects: [on("docker", "test/containers/**/*.test.ts"), on("podman", "test/containers/*.test.ts")],
  },
});
