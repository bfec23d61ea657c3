import type * as Effect from "effect/Effect";

/**
 * The host's open transaction. `query` runs one statement in it, with `json` as the text parameter `$1`, and gives
 * back its rows. Moorline never commits it or rolls it back, and takes no savepoints.
 */
export interface Transaction {
  query(text: string, json: string): PromiseLike<readonly object[]> | Effect.Effect<readonly object[], unknown>;
}

/** What every command and query takes. */
export interface CallOptions {
  /** The default is `default`. */
  readonly tenant?: string | undefined;
  /** Without one, Moorline uses a transaction of its own. */
  readonly transaction?: Transaction | undefined;
}
