import * as Effect from "effect/Effect";
import type { HookCall } from "../../hooks.ts";
import { derivedId } from "../../machines/core/digest.ts";
import type { ErrandCalls } from "../../machines/errand/protocol.ts";
import type { Runner } from "../../machines/run/runner.ts";
import { runnersIn } from "../../runner/client/locate.ts";
import type { Handlers, Toolbox } from "./handler.ts";
import { callHook } from "./hook.ts";

type Job = (input: never, call: HookCall) => unknown;

export function errandHandlers({ config }: Toolbox): Handlers<ErrandCalls> {
  const clearRunner = (runner: Runner) => runnersIn(config.dataDir).clear(runner);
  return {
    perform: ({ job, input }, { tenant, id }) => {
      const perform =
        job === "clearRunner" ? clearRunner : (config.hooks as Record<string, Job | undefined> | undefined)?.[job];
      // The host has dropped this hook since the errand was made.
      if (perform === undefined) return Effect.succeed({ type: "done" });
      return Effect.match(
        callHook(job, perform, input as never, { tenant, deliveryId: derivedId("delivery", tenant, id) }),
        {
          onSuccess: () => ({ type: "done" }) as const,
          onFailure: () => ({ type: "failed" }) as const,
        },
      );
    },
  };
}
