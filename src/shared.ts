// What the Promise and the Effect entry points both export.
export { fromDrizzle } from "./adapters/drizzle.ts";
export { fromKysely } from "./adapters/kysely.ts";
export { fromPg } from "./adapters/pg.ts";
export { fromPostgresJs } from "./adapters/postgres-js.ts";
export { fromPrisma } from "./adapters/prisma.ts";
export type { Change } from "./api/following.ts";
export type { Options } from "./api/options.ts";
export type { Status } from "./api/views.ts";
export {
  type AcquireCall,
  type Driver,
  type DriverCall,
  DriverError,
  type Execution,
  type Launch,
  type ListedResource,
  type ResourceCall,
} from "./drivers/driver.ts";
export { fenced } from "./drivers/fence.ts";
export { localDriver } from "./drivers/local.ts";
export { type ErrorCode, MoorlineError } from "./errors.ts";
export type { ErrorOrigin, HookCall, Hooks } from "./hooks.ts";
export type { Handler } from "./http/handler.ts";
export { nodeListener } from "./http/node.ts";
export type { HandlerOptions } from "./http/options.ts";
export type { Summary } from "./kinds/core/view.ts";
export type { Explanation } from "./kinds/index.ts";
export type { StartRunInput } from "./kinds/run/inputs.ts";
export type { Kind } from "./machines/core/protocols.ts";
export type { Wake } from "./machines/errand/notices.ts";
export type { DriverFailureReason } from "./machines/lease/failure.ts";
export type { Disposition } from "./machines/lease/protocol.ts";
export type { RunStatus, Verdict } from "./machines/run/protocol.ts";
export type { Signal } from "./machines/signal/protocol.ts";
export type { TaskStatus } from "./machines/task/protocol.ts";
export type { WorkspaceFailureReason } from "./machines/workspace/failure.ts";
export type {
  Contract as ProviderContract,
  Diff,
  Finalized,
  Inspection,
  Prepared,
  Reclaimed,
  Removal,
  Risk,
} from "./machines/workspace/storage.ts";
export { EmbeddedPostgresError } from "./postgres/error.ts";
export { type EmbeddedPostgres, startPostgres } from "./postgres/public.ts";
export { gitProvider } from "./providers/git/index.ts";
export { pluginProvider, serveProvider } from "./providers/plugin/index.ts";
export type { BoundRequest, InspectRequest, PrepareRequest, RemoveRequest } from "./providers/provider.ts";
export { type Provider, WorkspaceError } from "./providers/provider.ts";
export type { TranscriptEntry, TranscriptEvent } from "./runner/transcript/events.ts";
export type { CallOptions, Transaction } from "./sql/transaction.ts";
export type { Store } from "./store.ts";
