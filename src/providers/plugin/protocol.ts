import type { ProviderRequest } from "../provider.ts";
import type { Operation, Reply } from "../reply.ts";

/** What a worker serves, as birpc calls over Node's IPC channel. Its standard streams are left to its author. */
export interface WorkerSide {
  call(id: number, operation: Operation, request: ProviderRequest): Promise<Reply>;
  abort(id: number): void;
  /** Answered by any worker whose event loop still turns. */
  ping(): void;
}

/** What the supervisor serves. */
export interface SupervisorSide {
  /** The worker is ready. Null means that it has no workspace operations. */
  declare(contract: unknown): void;
}
