import * as Effect from "effect/Effect";
import type { HookCall } from "../../hooks.ts";
import { delays } from "../../limits.ts";

/** Calls the host's own code, within a deadline. What it throws is logged, since it is the host's, and never stored. */
export function callHook<Input, Output>(
  name: string,
  hook: (input: Input, call: HookCall) => Output | PromiseLike<Output>,
  input: Input,
  call: Omit<HookCall, "signal">,
): Effect.Effect<Output, "failed"> {
  return Effect.tryPromise({ try: async (signal) => hook(input, { ...call, signal }), catch: (error) => error }).pipe(
    Effect.timeout(delays.hookCallMs),
    Effect.tapError((error) => Effect.logWarning(`the hook ${name} failed: ${String(error)}`)),
    Effect.mapError(() => "failed" as const),
  );
}
