import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/containers/**/*.test.ts"],
    globalSetup: ["test/support/global-setup.ts", "test/containers/global-setup.ts"],
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
