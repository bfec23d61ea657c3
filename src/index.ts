export { createMoorline, type Moorline } from "./api/promises.ts";
export * from "./shared.ts";
