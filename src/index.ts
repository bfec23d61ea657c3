export { createMoorline, type Moorline } from "./api/promises.ts";
export { createHandler } from "./http/handler.ts";
export * from "./shared.ts";
