export { createMoorline, type Moorline } from "./api/promises.ts";
export { defineConfig, type ServeConfig } from "./cli/define-config.ts";
export { createHandler } from "./http/handler.ts";
export * from "./shared.ts";
