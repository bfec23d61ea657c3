import { randomUUID } from "node:crypto";
import * as Effect from "effect/Effect";
import type { EntityOf } from "../../machines/core/protocols.ts";
import type { WorkspaceFailure } from "../../machines/workspace/failure.ts";
import { originOf } from "../../machines/workspace/judge.ts";
import type { ProviderConnection } from "../../providers/connection.ts";
import type { BoundRequest } from "../../providers/provider.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { isDisabled } from "./providers.ts";
import { request } from "./requests.ts";

type Workspace = EntityOf<"workspace">;

/** How to go on from "the checkout", if it is on another machine than this node's. */
export function whereElse({ config }: Toolbox, { context: { host, storage } }: Workspace): string | null {
  if (host === null || host === config.host) return null;
  return `is on the machine ${host}${storage?.path === undefined ? "" : `, at ${storage.path}`}; ask a supervisor there`;
}

/** Asks a workspace's provider a question that changes nothing, outside its machine. Text says why none could be asked. */
export function askProvider<A>(
  tools: Toolbox,
  tenant: string,
  { id, context }: Workspace,
  ask: (provider: ProviderConnection, request: BoundRequest) => Effect.Effect<A, WorkspaceFailure>,
): Effect.Effect<A, WorkspaceFailure | string> {
  const { place, generation, storage } = context;
  const provider = tools.providers.get(place.provider);
  if (provider === undefined || isDisabled(tools.node.settings, place.provider, tenant))
    return Effect.fail(`the provider ${place.provider} is disabled, or this node does not have it`);
  if (storage === null) return Effect.fail("its provider has not said that it is made");
  return Effect.flatMap(
    request(tools, { source: originOf(context), generation }, { tenant, id }, randomUUID()),
    (base) => ask(provider, { ...base, binding: storage.binding }),
  );
}
