import { randomUUID } from "node:crypto";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Result from "effect/Result";
import * as Scope from "effect/Scope";
import { delays } from "../limits.ts";
import { describeFailure, type WorkspaceFailure } from "../machines/workspace/failure.ts";
import type { Contract, Origin } from "../machines/workspace/storage.ts";
import { connectProvider } from "../providers/connect.ts";
import type { PluginProvider, ProviderConnection } from "../providers/connection.ts";
import type { PrepareRequest, Provider, ProviderRequest } from "../providers/provider.ts";

/** Makes the provider under test. Each one that it makes must see the same storage, as after a restart. */
export type MakeProvider = () => Provider | PluginProvider | Promise<Provider | PluginProvider>;

/** A provider, connected as a node would connect it. */
interface Connected {
  readonly provider: ProviderConnection;
  readonly contract: Contract;
  close(): Promise<void>;
}

/** Connects a new provider, and waits for its contract. */
export async function connect(makeProvider: MakeProvider): Promise<Connected> {
  const scope = Scope.makeUnsafe();
  const close = () => Effect.runPromise(Scope.close(scope, Exit.void));
  const declared = Deferred.makeUnsafe<void>();
  const made = await makeProvider();
  const connecting = connectProvider(made, () => Deferred.doneUnsafe(declared, Exit.void));
  const provider = await Effect.runPromise(Scope.provide(connecting, scope));
  if (!("contract" in made))
    await Effect.runPromise(Effect.timeoutOption(Deferred.await(declared), delays.workerStartMs));
  const contract = provider.contract();
  if (contract !== null) return { provider, contract, close };
  await close();
  throw new Error("it declared no valid contract, or lacks prepare, inspect or remove");
}

/** What every request for a workspace carries, with a new operation id. */
export function requestFor(workspace: PrepareRequest, changes: Partial<ProviderRequest> = {}): ProviderRequest {
  const { tenant, generation, source, run, agent } = workspace;
  const deadline = Date.now() + delays.providerCallMs;
  const operationId = randomUUID();
  return { tenant, workspace: workspace.workspace, generation, source, run, agent, deadline, operationId, ...changes };
}

/** A request for a new workspace, as much its own as the contract allows. */
export function creation(source: Origin, { modes, strategies }: Contract): PrepareRequest {
  return {
    tenant: "conformance",
    workspace: `ws_${randomUUID()}`,
    operationId: randomUUID(),
    generation: 1,
    deadline: Date.now() + delays.providerCallMs,
    run: null,
    agent: null,
    source,
    mode: modes.includes("isolated_workspace") ? "isolated_workspace" : "shared_workspace",
    strategy: strategies.includes("git_worktree") ? "git_worktree" : "project_primary",
    branch: null,
    intent: "create",
    binding: null,
  };
}

/** The answer to a call that must succeed. */
export async function answer<A>(call: Effect.Effect<A, WorkspaceFailure>): Promise<A> {
  const result = await Effect.runPromise(Effect.result(call));
  if (Result.isFailure(result)) throw new Error(describeFailure(result.failure));
  return result.success;
}

/** Requires that a call fail for `reason`. */
export async function refusal(
  what: string,
  reason: WorkspaceFailure["reason"],
  call: Effect.Effect<unknown, WorkspaceFailure>,
): Promise<void> {
  const result = await Effect.runPromise(Effect.result(call));
  const got = Result.isFailure(result) ? (result.failure.reason ?? "no known reason") : "an answer";
  check(got === reason, `${what} should fail with ${reason}, but gave ${got}`);
}

/** Fails the rule with `otherwise`, unless `holds`. */
export function check(holds: boolean, otherwise: string): void {
  if (!holds) throw new Error(otherwise);
}
