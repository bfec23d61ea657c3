import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Handlers } from "../../actors/hosted.ts";
import type { Result } from "../../machines/core/chart.ts";
import type { RunCalls } from "../../machines/run/calls.ts";
import { TaskStatus } from "../../machines/task/protocol.ts";
import { isRemote } from "../../sandbox/exec.ts";
import { callHook, isDropped } from "../core/hook.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { checkoutHandlers } from "./checkout.ts";
import { inSandbox } from "./place.ts";
import { runnerHandlers } from "./runner.ts";
import { watchingHandlers } from "./watching.ts";

const isDecision = Schema.is(Schema.NullOr(TaskStatus));

export function runHandlers(tools: Toolbox): Handlers<RunCalls> {
  const { config } = tools;

  return {
    locate: ({ driver }) =>
      Effect.succeed({ type: "done", checkout: isRemote(tools.drivers.get(driver)) ? "sandbox" : "node" }),
    reach: ({ sandbox }, attempt) =>
      inSandbox(tools, sandbox, attempt, () => Effect.succeed({ type: "done" } as const)),
    ...runnerHandlers(tools),
    ...watchingHandlers(tools),
    ...checkoutHandlers(tools),

    arbitrate: ({ task, verdict, proposed }, { tenant, id }) => {
      const arbiter = config.hooks?.arbiter;
      if (arbiter === undefined) {
        return Effect.map(isDropped(tools, "arbiter"), (dropped) =>
          dropped ? { type: "done", status: proposed } : { type: "failed" },
        );
      }
      return Effect.match(
        callHook(tools, "arbiter", arbiter, { runId: id, taskId: task, verdict, proposed }, { tenant, deliveryId: id }),
        {
          onSuccess: (status): Result<RunCalls["arbitrate"]> =>
            isDecision(status) ? { type: "done", status } : { type: "failed" },
          onFailure: () => ({ type: "failed" }) as const,
        },
      );
    },
  };
}
