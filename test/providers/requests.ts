import type { Origin } from "../../src/machines/workspace/storage.ts";
import type { PrepareRequest, RemoveRequest } from "../../src/providers/provider.ts";

/** A source for `repository`, in which `node_modules` is disposable. */
export function sourceOf(repository: string, baseRef: string | null = null): Origin {
  return { id: "source", repository, baseRef, disposable: ["node_modules"] };
}

/** A request that any operation accepts. */
export function request(
  changes: Partial<Omit<PrepareRequest, "binding"> & RemoveRequest> = {},
): PrepareRequest & RemoveRequest {
  return {
    tenant: "default",
    workspace: "ws_1",
    operationId: "op_1",
    generation: 1,
    deadline: Date.now() + 60_000,
    run: null,
    agent: null,
    source: sourceOf("/nowhere"),
    mode: "isolated_workspace",
    strategy: "git_worktree",
    branch: null,
    intent: "create",
    binding: "binding",
    expectedHead: "head",
    ...changes,
  };
}
