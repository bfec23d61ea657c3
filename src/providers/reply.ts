import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { diskFaultOf, propertyOf } from "../causes.ts";
import { type WorkspaceFailure, WorkspaceFailureReason, workspaceFailure } from "../machines/workspace/failure.ts";
import { Contract } from "../machines/workspace/storage.ts";
import type { Reporter } from "../troubles.ts";
import type { Provider, ProviderRequest } from "./provider.ts";

/** What can be asked of a provider. */
export type Operation = "prepare" | "inspect" | "finalize" | "remove" | "reclaim" | "diff";

/** How a call ended. The answer is not yet validated; of an error, only the reason is left. */
export type Reply = { readonly answer: unknown } | { readonly failure: WorkspaceFailure };

/** Makes one call. Never rejects. */
export type Send = (operation: Operation, request: ProviderRequest, signal: AbortSignal) => Promise<Reply>;

const isReason = Schema.is(WorkspaceFailureReason);

/** The contract in `value`, or null if it is not one. */
export function readContract(value: unknown): Contract | null {
  return Option.getOrNull(Schema.decodeUnknownOption(Contract)(value));
}

/** A provider's contract, or null if it has none or lacks an operation that every provider needs. */
export function contractOf(provider: Partial<Provider>): Contract | null {
  const serves = (["prepare", "inspect", "remove"] as const).every((name) => typeof provider[name] === "function");
  return serves ? readContract(provider.contract) : null;
}

/** Calls a provider in this process. */
export function sendTo(provider: Provider, report: Reporter["report"] = () => {}): Send {
  return async (operation, request, signal) => {
    if (contractOf(provider) === null) return { failure: workspaceFailure("unavailable") };
    if (provider[operation] === undefined) return { failure: workspaceFailure("provider", "unsupported_operation") };
    try {
      // A copy, so that a provider cannot alter a request that may be replayed.
      return { answer: await provider[operation](structuredClone(request) as never, signal) };
    } catch (error) {
      const { tenant, workspace: id } = request;
      if (!isWithdrawn(signal)) report(error, { during: `provider ${provider.name}: ${operation}`, tenant, id });
      const reason = reasonOf(error) ?? diskFaultOf(error);
      return { failure: workspaceFailure(reason === null && signal.aborted ? "timeout" : "provider", reason) };
    }
  };
}

/** A call that we gave up before its deadline has not failed, however the provider ends it. */
function isWithdrawn({ aborted, reason }: AbortSignal): boolean {
  return aborted && propertyOf(reason, "name") !== "TimeoutError";
}

/** The reason that an error holds as a plain property of its own. No getter is run. */
function reasonOf(error: unknown): WorkspaceFailureReason | null {
  try {
    const reason: unknown = Object.getOwnPropertyDescriptor(error, "workspaceFailureReason")?.value;
    return isReason(reason) ? reason : null;
  } catch {
    return null;
  }
}
