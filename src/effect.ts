export { fromEffectSql } from "./adapters/effect-sql.ts";
export { Moorline } from "./api/service.ts";
export { makeHandler } from "./http/handler.ts";
export * from "./shared.ts";
