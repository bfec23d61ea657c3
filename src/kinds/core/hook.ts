import * as Effect from "effect/Effect";
import { firstLineOf } from "../../causes.ts";
import type { MoorlineError } from "../../errors.ts";
import type { HookCall, HookName } from "../../hooks.ts";
import { delays } from "../../limits.ts";
import { readSettings } from "../../sql/settings.ts";
import type { Toolbox } from "./toolbox.ts";

/** Calls the host's own code, within a deadline. What it throws is logged, since it is the host's, and never stored. */
export function callHook<Input, Output>(
  { node }: Pick<Toolbox, "node">,
  name: string,
  hook: (input: Input, call: HookCall) => Output | PromiseLike<Output>,
  input: Input,
  call: Omit<HookCall, "signal">,
): Effect.Effect<Output, "failed"> {
  return Effect.tryPromise({ try: async (signal) => hook(input, { ...call, signal }), catch: (error) => error }).pipe(
    Effect.timeout(delays.hookCallMs),
    Effect.mapError((error) => {
      node.report(error, { during: `the hook ${name}`, tenant: call.tenant }, firstLineOf(error));
      return "failed" as const;
    }),
  );
}

/** Whether a hook that this node lacks may be gone without. The node's settings may lag, so the database is asked. */
export function isDropped({ database }: Toolbox, name: HookName): Effect.Effect<boolean, MoorlineError> {
  return Effect.map(database.run(readSettings, null), ({ hooks }) => hooks?.includes(name) !== true);
}
