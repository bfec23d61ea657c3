import type { WorkspaceFailureReason } from "../machines/workspace/failure.ts";
import type {
  Contract,
  Diff,
  Finalized,
  Inspection,
  Mode,
  Origin,
  Prepared,
  PullRequest,
  Reclaimed,
  Removal,
  Strategy,
} from "../machines/workspace/storage.ts";
import type { Itemized } from "./itemized.ts";

/** A login for git over HTTP. A token goes in `password`. */
export interface GitCredential {
  readonly username: string;
  readonly password: string;
}

/** What every request to a provider carries. It is plain JSON. */
export interface ProviderRequest {
  readonly tenant: string;
  /** The workspace's id: unique in its tenant, and safe in a file name. */
  readonly workspace: string;
  /** The same for every repeat of one operation, and new for every `inspect`. */
  readonly operationId: string;
  /** Rises whenever the workspace is reopened. Refuse a request from an earlier generation. */
  readonly generation: number;
  /** Epoch milliseconds on this machine's clock. Refuse a request that arrives later. */
  readonly deadline: number;
  readonly run: string | null;
  readonly agent: string | null;
  readonly source: Origin;
  /** From the host's hook, for this request alone and for the repository's own server. Never store or log it. */
  readonly credential?: GitCredential;
}

/** Makes a checkout (`create`), or makes sure of one before each later run, bringing it back if it is gone (`existing`). */
export interface PrepareRequest extends ProviderRequest {
  readonly mode: Mode;
  readonly strategy: Strategy;
  readonly branch: string | null;
  /** The task that it is first made for. With no `branch`, a new one is named after it. */
  readonly task?: string;
  readonly intent: "create" | "existing";
  readonly binding: string | null;
}

/** A request about storage that `prepare` made. */
export interface BoundRequest extends ProviderRequest {
  readonly binding: string;
}

/** Asks what removal would lose. Changes nothing. */
export interface InspectRequest extends BoundRequest {
  readonly pullRequest?: PullRequest;
  /** A person is about to discard it. The answer may add `itemized`; without that, they are shown its `risks`. */
  readonly itemize?: true;
}

/** Gives the storage back, unless one last look finds work. */
export interface RemoveRequest extends Omit<InspectRequest, "itemize"> {
  readonly expectedHead: string;
  /** An operator chose to lose whatever is there. If `prepare` never answered, `binding` and `expectedHead` are empty. */
  readonly discard?: true;
}

/** Keeps checkouts. Any request may be repeated, so each must be safe to make twice. */
export interface Provider {
  readonly name: string;
  readonly contract: Contract;
  prepare(request: PrepareRequest, signal: AbortSignal): Promise<Prepared>;
  inspect(request: InspectRequest, signal: AbortSignal): Promise<Inspection & { readonly itemized?: Itemized }>;
  /** Answers once the run's writes are durable. Called only when the contract says `finalize`. */
  finalize?(request: BoundRequest, signal: AbortSignal): Promise<Finalized>;
  remove(request: RemoveRequest, signal: AbortSignal): Promise<Removal>;
  /** Deletes the disposable paths and nothing else, unless a process works there. Called only when the contract says so. */
  reclaim?(request: BoundRequest, signal: AbortSignal): Promise<Reclaimed>;
  /** Gives the whole change against the base, committed or not, and changes nothing. Called only when the contract says so. */
  diff?(request: BoundRequest, signal: AbortSignal): Promise<Diff>;
  /** A tenant is being erased, and all its workspaces have been removed. Deletes whatever is still kept for it. */
  forget?(request: Pick<ProviderRequest, "tenant">): Promise<void>;
}

/** How a provider says why a request failed. Only the reason is stored and shown. */
export class WorkspaceError extends Error {
  override readonly name = "WorkspaceError";
  readonly reason: WorkspaceFailureReason;
  /** The same, under the name by which it is read from any error, of this class or not. */
  readonly workspaceFailureReason: WorkspaceFailureReason;

  constructor(reason: WorkspaceFailureReason, message: string = reason, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
    this.workspaceFailureReason = reason;
  }
}
