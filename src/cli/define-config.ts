import type { Options } from "../api/options.ts";

/** What `moorline.config.ts` exports by default. A flag wins over the same setting here. */
export interface ServeConfig extends Partial<Omit<Options, "dataDir" | "supervise" | "toolsUrl">> {
  /** The default is 7433, and 0 picks a free one. */
  readonly port?: number;
  /** The address to listen on. The default is 127.0.0.1. */
  readonly bind?: string;
  /** The names, beside loopback's, by which clients reach this supervisor. */
  readonly allowedHosts?: readonly string[];
}

/** Gives a configuration its type. `moorline serve` checks it as it starts. */
export function defineConfig(config: ServeConfig): ServeConfig {
  return config;
}
