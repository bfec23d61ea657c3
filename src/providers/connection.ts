import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { WorkspaceFailure } from "../machines/workspace/failure.ts";
import type {
  Contract,
  Diff,
  Finalized,
  Inspection,
  Prepared,
  Reclaimed,
  Removal,
  Risk,
} from "../machines/workspace/storage.ts";
import type { Itemized } from "./itemized.ts";
import type { BoundRequest, InspectRequest, PrepareRequest, RemoveRequest } from "./provider.ts";

/** An inspection as it would be stored, and what the provider said beyond that. */
interface FullInspection {
  readonly inspection: Inspection;
  readonly risks: readonly Risk[];
  readonly itemized: Itemized | undefined;
}

/**
 * A provider as a node uses it, whether it runs in this process or as a plugin. Answers are validated, waiting ends
 * a little after the request's deadline, and every failure is one of the closed set.
 */
export interface ProviderConnection {
  readonly name: string;
  /** The last contract that the provider declared; null until a plugin's worker has declared one. */
  readonly contract: () => Contract | null;
  readonly prepare: (request: PrepareRequest) => Effect.Effect<Prepared, WorkspaceFailure>;
  readonly inspect: (request: InspectRequest) => Effect.Effect<Inspection, WorkspaceFailure>;
  /** An `inspect` for a person. */
  readonly itemize: (request: BoundRequest) => Effect.Effect<FullInspection, WorkspaceFailure>;
  readonly finalize: (request: BoundRequest) => Effect.Effect<Finalized, WorkspaceFailure>;
  readonly remove: (request: RemoveRequest) => Effect.Effect<Removal, WorkspaceFailure>;
  /** These two fail with `unsupported_operation`, and send nothing, unless the contract declares them. */
  readonly reclaim: (request: BoundRequest) => Effect.Effect<Reclaimed, WorkspaceFailure>;
  readonly diff: (request: BoundRequest) => Effect.Effect<Diff, WorkspaceFailure>;
}

/** A provider that runs as a supervised child process. Nothing starts until a supervisor connects. */
export interface PluginProvider {
  readonly name: string;
  /** For Moorline's own use. `onContract` is called whenever a worker declares a contract other than the last. */
  readonly connect: (onContract: () => void) => Effect.Effect<ProviderConnection, never, Scope.Scope>;
}
