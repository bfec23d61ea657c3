import * as Effect from "effect/Effect";
import type { Handlers } from "../../actors/hosted.ts";
import { type HookCall, type HookName, hookNames } from "../../hooks.ts";
import { derivedId } from "../../machines/core/digest.ts";
import type { StoredWake, Wake } from "../../machines/errand/notices.ts";
import type { ErrandCalls } from "../../machines/errand/protocol.ts";
import type { Runner } from "../../machines/run/runner.ts";
import { runnersIn } from "../../runner/client/locate.ts";
import { callHook, isDropped } from "../core/hook.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { signalsOf } from "../signal/reading.ts";

type Job = (input: never, call: HookCall) => unknown;

const withSignals = Effect.fnUntraced(function* ({ gateway }: Toolbox, tenant: string, wake: StoredWake) {
  return {
    ...wake,
    signals: yield* signalsOf(yield* gateway.reader({ tenant }), wake.taskId, wake.startKey),
  } satisfies Wake;
});

export function errandHandlers(tools: Toolbox): Handlers<ErrandCalls> {
  const { config } = tools;
  const jobs: Record<string, Job | undefined> = {
    ...Object.fromEntries(hookNames.map((name) => [name, config.hooks?.[name]])),
    clearRunner: (runner: Runner) => runnersIn(config.dataDir).clear(runner),
    // Being answered at all is what these two are for.
    rollCall: () => {},
    carry: () => {},
  };
  const result = (isDone: boolean) => ({ type: isDone ? "done" : "failed" }) as const;
  return {
    perform: ({ job, input }, { tenant, id }) => {
      const perform = jobs[job];
      if (perform === undefined) return Effect.map(isDropped(tools, job as HookName), result);
      const call = { tenant, deliveryId: derivedId("delivery", tenant, id) };
      return Effect.flatMap(
        job === "onWake" ? withSignals(tools, tenant, input as StoredWake) : Effect.succeed(input),
        (given) => Effect.map(Effect.isSuccess(callHook(tools, job, perform, given as never, call)), result),
      );
    },
  };
}
