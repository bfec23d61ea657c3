import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Attempt } from "../../actors/hosted.ts";
import type { HookCall, Hooks } from "../../hooks.ts";
import { delays } from "../../limits.ts";
import type { Holder } from "../../machines/lease/protocol.ts";
import { describeFailure, WorkspaceFailure, workspaceFailure } from "../../machines/workspace/failure.ts";
import type { ProviderParams } from "../../machines/workspace/protocol.ts";
import type { ProviderConnection } from "../../providers/connection.ts";
import type { GitCredential, ProviderRequest } from "../../providers/provider.ts";
import { callHook } from "../core/hook.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { isDisabled } from "./providers.ts";

export type Place = Pick<Attempt, "tenant" | "id">;

const OneLine = Schema.String.check(Schema.isPattern(/^[^\0\r\n]*$/));
const isCredential = Schema.is(Schema.Struct({ username: OneLine, password: OneLine }));

/** Asks the host for the login to a source's server. It is used for one call, and is never stored. */
export function credentialFor(
  tools: Toolbox,
  input: Parameters<NonNullable<Hooks["gitCredentials"]>>[0],
  call: Omit<HookCall, "signal">,
): Effect.Effect<GitCredential | null, "failed"> {
  const hook = tools.config.hooks?.gitCredentials;
  if (hook === undefined) return Effect.succeed(null);
  const checked = async (...given: Parameters<typeof hook>) => {
    const login = (await hook(...given)) ?? null;
    if (login === null || isCredential(login)) return login && { username: login.username, password: login.password };
    throw new Error("it must give a username and a password, each on one line, or null");
  };
  return callHook(tools, "gitCredentials", checked, input, call);
}

interface Occasion {
  readonly holder?: Holder | null;
  readonly timeMs?: number;
  /** The run whose agent could read the request, and so its credential. */
  readonly readBy?: string | null;
}

/** What every request to a provider carries. */
export function request(
  tools: Toolbox,
  { source, generation }: Pick<ProviderParams, "source" | "generation">,
  { tenant, id }: Place,
  operationId: string,
  { holder = null, timeMs = delays.providerCallMs, readBy = null }: Occasion = {},
): Effect.Effect<ProviderRequest, WorkspaceFailure> {
  const about = { sourceId: source.id, repository: source.repository, runId: readBy };
  return Effect.mapBoth(credentialFor(tools, about, { tenant, deliveryId: operationId }), {
    onFailure: () => workspaceFailure("provider", "credential_lookup_failed"),
    onSuccess: (credential) => ({
      tenant,
      workspace: id,
      operationId,
      generation,
      deadline: Date.now() + timeMs,
      run: holder?.run ?? null,
      agent: holder?.agent ?? null,
      source,
      ...(credential && { credential }),
    }),
  });
}

/** A provider that is disabled gets no call. */
export function connection(
  { node, providers }: Toolbox,
  name: string,
  { tenant }: Place,
): Effect.Effect<ProviderConnection, WorkspaceFailure> {
  const provider = providers.get(name);
  const usable = provider !== undefined && !isDisabled(node.settings, name, tenant);
  return usable ? Effect.succeed(provider) : Effect.fail(workspaceFailure("unavailable"));
}

/** The same three fields go to the log, the span and the entity. */
export function failed(failure: WorkspaceFailure): Effect.Effect<{ type: "failed"; failure: WorkspaceFailure }> {
  return Effect.logWarning(describeFailure(failure)).pipe(
    Effect.annotateLogs(failure),
    Effect.andThen(Effect.annotateCurrentSpan(failure)),
    Effect.as({ type: "failed", failure } as const),
  );
}
