// What the Promise and the Effect entry points both export.
export type { Change } from "./api/following.ts";
export type { Options } from "./api/options.ts";
export type { CallOptions, Transaction } from "./api/transaction.ts";
export type { Explanation } from "./api/views.ts";
export { type Driver, DriverError } from "./drivers/driver.ts";
export { localDriver } from "./drivers/local.ts";
export { type ErrorCode, MoorlineError } from "./errors.ts";
export type { Hooks } from "./hooks.ts";
export type { Handler } from "./http/handler.ts";
export { nodeListener } from "./http/node.ts";
export type { HandlerOptions } from "./http/options.ts";
export type { Kind } from "./machines/core/entity.ts";
export { gitProvider } from "./providers/git/index.ts";
export { pluginProvider, serveProvider } from "./providers/plugin/index.ts";
export { type Provider, WorkspaceError } from "./providers/provider.ts";
