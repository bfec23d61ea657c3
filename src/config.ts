import * as Context from "effect/Context";
import type { Driver } from "./drivers/driver.ts";
import type { HookCall, Hooks } from "./hooks.ts";
import type { Lifecycles } from "./machines/core/lifecycle.ts";
import type { PluginProvider } from "./providers/connection.ts";
import type { Provider } from "./providers/provider.ts";
import type { Target } from "./sql/connection/target.ts";
import type { Store } from "./store.ts";

/** Variables by name. One that is undefined is left out. */
export type RunEnv = Readonly<Record<string, string | undefined>>;

/** The options, checked and with their defaults filled in. */
export class Config extends Context.Service<
  Config,
  {
    readonly database: Target;
    readonly listener: Target;
    readonly schema: string;
    readonly poolSize: number;
    readonly migrate: boolean;
    readonly supervise: boolean;
    readonly copy: boolean;
    readonly dataDir: string;
    readonly isDataDirNamed: boolean;
    readonly host: string;
    readonly lifecycles: Lifecycles;
    readonly drivers: readonly Driver[];
    readonly providers: readonly (Provider | PluginProvider)[];
    readonly hooks: Hooks | undefined;
    readonly secrets: (name: string, call: HookCall) => string | undefined | PromiseLike<string | undefined>;
    readonly store: Store | undefined;
    readonly runEnv: (run: { readonly tenant: string; readonly driver: string }) => RunEnv;
    readonly toolsUrl: () => string | undefined;
    readonly callsPerDriver: number;
    readonly claimTtlMs: number;
    readonly driverTimeoutMs: number;
    readonly shutdownGraceMs: number;
    readonly probeAfterMs: number | null;
    readonly historyMs: number | null;
  }
>()("moorline/Config") {}
