import type { HookCall } from "./hooks.ts";

type Call = Pick<HookCall, "tenant" | "signal">;

/**
 * Object storage for the bytes of logs, transcripts and exports. Postgres keeps their index. A key is put once and never
 * changed, holds at most 512 KiB, and is safe in a path or a URL. Every node must be given the same store.
 */
export interface Store {
  /** Answers once the bytes are durable, and any node can get them. */
  put(key: string, bytes: Uint8Array, call: Call): PromiseLike<unknown>;
  get(key: string, call: Call): PromiseLike<Uint8Array>;
  /** A key that is not there is no error. */
  delete(key: string, call: Call): PromiseLike<unknown>;
}
