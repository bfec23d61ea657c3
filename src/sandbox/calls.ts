// A group of calls is an interface of `{ params, result }` by name. The porter lists its `Handlers` in
// porter/handlers.ts, and node/proxy.ts gives a `Caller` to whatever wraps them for the node. See `OutputCalls`.
import type * as Schema from "effect/Schema";

/** Both are JSON. A call with nothing to say has null. */
export type Group<Calls> = { readonly [Method in keyof Calls]: { readonly params: unknown; readonly result: unknown } };

/** What a handler has, inside the sandbox. */
export interface CallContext {
  readonly home: string;
  /** Aborted when the node gives up, falls silent or is superseded. */
  readonly signal: AbortSignal;
  /** The caller's `input`, sent as fast as it is read. It throws if it was cut short. */
  readonly input: AsyncIterable<Uint8Array>;
  /** Sends bytes to the caller's `output`, and waits while that is behind. */
  readonly write: (bytes: Uint8Array) => Promise<void>;
}

/** An error of the disk's reaches the node as a `SandboxError`, and any other as `CallFailed`. */
export type Handlers<Calls extends Group<Calls>> = {
  readonly [Method in keyof Calls]: (
    params: Calls[Method]["params"],
    context: CallContext,
  ) => Promise<Calls[Method]["result"]>;
};

export interface CallOptions<Result> {
  /** An answer that fails this is `garbage`. Keys that it does not name are dropped. */
  readonly result: Schema.ConstraintDecoder<Result>;
  /** Besides that of the `use`. */
  readonly signal?: AbortSignal | undefined;
  /** After this the sandbox counts as `unreachable`. Null is for a call that may rightly take any time. */
  readonly answerMs?: number | null;
  /** A `ReadableStream` will do. If it throws, so does the call. */
  readonly input?: AsyncIterable<Uint8Array> | undefined;
  /**
   * The stream closes only if the handler succeeded, and errors otherwise. The call waits for `consume`, and throws what
   * that throws. More than `bytesMax`, or any bytes with no `output`, is `garbage`.
   */
  readonly output?: {
    readonly bytesMax: number;
    readonly consume: (stream: ReadableStream<Uint8Array>) => Promise<unknown>;
  };
}

/** Makes one call, under the fence and the signal of a `use`. */
export type Caller<Calls extends Group<Calls>> = <Method extends keyof Calls & string>(
  method: Method,
  params: Calls[Method]["params"],
  options: CallOptions<Calls[Method]["result"]>,
) => Promise<Calls[Method]["result"]>;
