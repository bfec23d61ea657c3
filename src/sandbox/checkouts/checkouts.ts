import type { WorkspaceFailureReason } from "../../machines/workspace/failure.ts";
import type { Saved } from "../../machines/workspace/saved.ts";
import type { Risk } from "../../machines/workspace/storage.ts";
import type { PrepareRequest, ProviderRequest } from "../../providers/provider.ts";

/** Which checkout a run needs. */
interface CheckOut {
  /** Its `mode`, `strategy`, `intent` and `binding` are not used: the checkout is a worktree of a clone of its own. */
  readonly request: PrepareRequest;
  /** The workspace's latest export, if it has one. */
  readonly saved: Saved | null;
  /** Reads that export. It is called only if the checkout is made anew. */
  readonly read: () => AsyncIterable<Uint8Array>;
  /** This sandbox has the newest state, so a checkout that is there is left alone. Otherwise it is replaced. */
  readonly keep: boolean;
}

/** A checkout that is ready in a sandbox. All of it is the sandbox's word. */
export interface CheckedOut {
  readonly binding: string;
  /** Inside the sandbox. */
  readonly path: string;
  readonly branch: string | null;
  readonly baseCommit: string;
  readonly notes: readonly string[];
  /** It was made anew, so nothing disposable is in it. */
  readonly fresh: boolean;
}

/** Which checkout to save, and where to. */
export interface Save {
  readonly request: ProviderRequest;
  /** As the node recorded it. Only its history is left out. */
  readonly baseCommit: string;
  readonly write: (bytes: ReadableStream<Uint8Array>) => Promise<unknown>;
  /** At most `exportLimits.bytesMax`, which is the default. */
  readonly bytesMax?: number;
}

/** What `written` has sent counts only once `verifyExport` has read it back. What the others have sent is of no use. */
export type Saving =
  { readonly outcome: "written" } | { readonly outcome: "too_large" | "unsavable"; readonly risks: readonly Risk[] };

/** The checkouts of a sandbox. Each call is safe to repeat, and besides a `SandboxError` may throw a `WorkspaceError`. */
export interface Checkouts {
  checkOut(call: CheckOut): Promise<CheckedOut>;
  save(call: Save): Promise<Saving>;
}

/** The sandbox's clock is not ours, so it is told how long is left. */
export type Timed<Request> = Omit<Request, "deadline"> & { readonly leftMs: number };

/** A call's result, or why it has none. */
export type Answer<A> = { readonly answer: A } | { readonly failure: WorkspaceFailureReason };

/** What a porter does with checkouts. An export is the input of `make`, and the output of `save`. */
export interface CheckoutCalls {
  "checkouts.find": { params: { request: Timed<PrepareRequest> }; result: Answer<CheckedOut | null> };
  "checkouts.make": { params: { request: Timed<PrepareRequest>; saved: Saved | null }; result: Answer<CheckedOut> };
  "checkouts.save": {
    params: { request: Timed<ProviderRequest>; baseCommit: string; bytesMax: number };
    result: Answer<Saving>;
  };
}
