export { Moorline } from "./api/service.ts";
export * from "./shared.ts";
