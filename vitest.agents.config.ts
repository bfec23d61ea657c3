import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/agents/*.test.ts"],
    globalSetup: ["test/support/global-setup.ts"],
  },
});
