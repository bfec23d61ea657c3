import type { WorkspaceFailureReason } from "../machines/workspace/failure.ts";
import type { Contract, Inspection } from "../machines/workspace/storage.ts";
import {
  type PrepareRequest,
  type Provider,
  type ProviderRequest,
  type RemoveRequest,
  WorkspaceError,
} from "../providers/provider.ts";
import { Faults } from "./faults.ts";

type Operation = "prepare" | "inspect" | "finalize" | "remove" | "reclaim" | "diff";
type Checkout = { -readonly [K in keyof Inspection]: Inspection[K] };

/** A workspace provider in memory, which keeps a ledger and takes faults. */
export interface FakeProvider extends Provider {
  /** What exists, by workspace id. A new one is clean and merged. Change it to play the agent, or delete it to have it vanish. */
  readonly checkouts: Map<string, Checkout>;
  /** The sizes of a checkout's disposable paths, by workspace id. `reclaim` deletes them. */
  readonly disposable: Map<string, readonly number[]>;
  /** What `diff` answers, by workspace id. */
  readonly patches: Map<string, string>;
  /** Every request that arrived, in order. */
  readonly calls: ({ readonly operation: Operation } & ProviderRequest &
    Partial<Omit<PrepareRequest, "binding"> & RemoveRequest>)[];
  readonly faults: Faults<Operation, WorkspaceFailureReason>;
}

const everything: Contract = {
  modes: ["isolated_workspace", "shared_workspace"],
  strategies: ["git_worktree", "project_primary"],
  finalize: true,
  pullRequestHints: true,
  ancestry: true,
  local: false,
  reclaim: true,
  diff: true,
};

/** Makes a fake provider, which can do everything unless `contract` says otherwise. Several nodes can share one. */
export function fakeProvider(name = "fake", contract: Partial<Contract> = {}): FakeProvider {
  const checkouts = new Map<string, Checkout>();
  const disposable = new Map<string, readonly number[]>();
  const patches = new Map<string, string>();
  const calls: FakeProvider["calls"] = [];
  const faults = new Faults<Operation, WorkspaceFailureReason>((reason) => new WorkspaceError(reason));
  const standing = new Map<string, { rebuiltAt?: number }>();
  let rebuilds = 0;
  const generations = new Map<string, number>();

  const handle = <A>(operation: Operation, request: ProviderRequest, signal: AbortSignal, act: () => A) => {
    calls.push({ operation, ...request });
    return faults.apply(operation, request.workspace, signal, () => {
      if (request.deadline < Date.now()) throw new WorkspaceError("deadline_exceeded");
      if (request.generation < (generations.get(request.workspace) ?? 0)) throw new WorkspaceError("context_changed");
      generations.set(request.workspace, request.generation);
      return act();
    });
  };
  const checkoutOf = ({ workspace, binding }: ProviderRequest & { binding: string }) => {
    const checkout = checkouts.get(workspace);
    if (checkout?.binding !== binding) throw new WorkspaceError("binding_mismatch");
    return checkout;
  };

  return {
    name,
    contract: { ...everything, ...contract },
    checkouts,
    disposable,
    patches,
    calls,
    faults,
    prepare: (request, signal) =>
      handle("prepare", request, signal, () => {
        const { workspace, generation } = request;
        // One that it should have, and that was not removed through it, has vanished.
        if (standing.has(workspace) && !checkouts.has(workspace))
          standing.set(workspace, { rebuiltAt: Date.now() + ++rebuilds });
        else if (!standing.has(workspace)) standing.set(workspace, {});
        const checkout = checkouts.get(workspace) ?? {
          binding: `${workspace}.${generation}`,
          head: "base",
          branch: request.branch ?? `moorline/${workspace}`,
          dirty: false,
          untracked: false,
          localOnlyData: false,
          remotelyRecoverable: true,
          mergedIntoBase: contract.ancestry === false ? null : true,
        };
        checkouts.set(workspace, checkout);
        return { binding: checkout.binding, branch: checkout.branch, baseCommit: "base", ...standing.get(workspace) };
      }),
    inspect: (request, signal) => handle("inspect", request, signal, () => ({ ...checkoutOf(request) })),
    finalize: (request, signal) =>
      handle("finalize", request, signal, () => {
        const { binding, head, branch } = checkoutOf(request);
        return { binding, head, branch };
      }),
    reclaim: (request, signal) =>
      handle("reclaim", request, signal, () => {
        const { binding } = checkoutOf(request);
        const sizes = disposable.get(request.workspace) ?? [];
        disposable.delete(request.workspace);
        return { binding, paths: sizes.length, bytes: sizes.reduce((sum, size) => sum + size, 0) };
      }),
    diff: (request, signal) =>
      handle("diff", request, signal, () => {
        const { binding } = checkoutOf(request);
        return { binding, base: "base", patch: patches.get(request.workspace) ?? "", truncated: false };
      }),
    remove: (request, signal) =>
      handle("remove", request, signal, () => {
        const { binding, workspace, expectedHead, discard, pullRequest } = request;
        const removed = () => {
          checkouts.delete(workspace);
          standing.delete(workspace);
          return { binding, outcome: "removed" } as const;
        };
        if (discard || !checkouts.has(workspace)) return removed();
        const { head, dirty, untracked, localOnlyData, mergedIntoBase, remotelyRecoverable } = checkoutOf(request);
        const delivered = mergedIntoBase || remotelyRecoverable || pullRequest?.headSha === head;
        if (head !== expectedHead || dirty || untracked || localOnlyData || !delivered)
          return { binding, outcome: "kept" };
        return removed();
      }),
  };
}
