import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { Troubles } from "../troubles.ts";
import { connectionOver } from "./boundary.ts";
import type { PluginProvider, ProviderConnection } from "./connection.ts";
import type { Provider } from "./provider.ts";
import { contractOf, sendTo } from "./reply.ts";

/**
 * Connects to a provider for as long as the scope lasts. One in this process has its contract at once; a plugin
 * calls `onContract` when its worker has declared one.
 */
export function connectProvider(
  provider: Provider | PluginProvider,
  onContract: () => void,
): Effect.Effect<ProviderConnection, never, Scope.Scope> {
  if (isPlugin(provider)) return provider.connect(onContract);
  return Effect.map(Effect.service(Troubles), ({ report }) =>
    connectionOver(provider.name, () => contractOf(provider), sendTo(provider, report)),
  );
}

/** A provider may well have a `connect` method of its own, so that alone does not make a plugin. */
function isPlugin(provider: Provider | PluginProvider): provider is PluginProvider {
  return "connect" in provider && !("contract" in provider);
}
