import * as Effect from "effect/Effect";
import type { DriverCall } from "../../drivers/driver.ts";
import { type DriverFailureReason, driverFailures } from "../../machines/lease/failure.ts";
import type { DriverParams, LeaseCalls, ResourceParams } from "../../machines/lease/protocol.ts";
import { answerIs, asking, callDriver, isAcquired, labelsOf } from "./driver.ts";
import type { Handlers, Occasion, Toolbox } from "./handler.ts";

const isRunning = answerIs("running", "gone");
const isStopped = answerIs("stopped", "gone");
const isDestroyed = answerIs("destroyed", "gone");

function about(
  operation: string,
  { generation, run, agent }: DriverParams,
  { tenant, id }: Occasion,
): Omit<DriverCall, "deadline" | "signal"> {
  return { tenant, lease: id, operationId: `${id}.${generation}.${operation}`, generation, run, agent };
}

export function leaseHandlers(tools: Toolbox): Handlers<LeaseCalls> {
  const { node, config } = tools;

  /** No attempt that has been begun by now can have a later deadline than this, however far our reading of the clock lags. */
  const doubtOf = ({ doubt }: Occasion) => {
    const latest = node.now() + config.driverTimeoutMs + config.claimTtlMs;
    return {
      quietAt: doubt === null ? null : latest,
      failed: (reason: DriverFailureReason) =>
        ({
          type: "failed",
          reason,
          quietAt: doubt !== null || driverFailures[reason].unanswered ? latest : null,
        }) as const,
    };
  };

  const change =
    (operation: "resume" | "stop", isAnswer: (answer: unknown) => answer is string) =>
    (params: ResourceParams, occasion: Occasion) => {
      const { quietAt, failed } = doubtOf(occasion);
      const call = { ...about(operation, params, occasion), ref: params.ref };
      return Effect.match(
        callDriver(tools, asking(operation, params, occasion), isAnswer, (driver, limits) =>
          driver[operation]({ ...call, ...limits }),
        ),
        {
          onFailure: failed,
          onSuccess: (answer) =>
            answer === "gone" ? ({ type: "gone" } as const) : ({ type: "done", quietAt } as const),
        },
      );
    };

  return {
    acquire: (params, occasion) => {
      const { quietAt, failed } = doubtOf(occasion);
      const { spec, workspacePath } = params;
      const call = {
        ...about("acquire", params, occasion),
        spec,
        workspacePath,
        labels: labelsOf(tools, occasion.tenant, occasion.id),
      };
      const host = node.drivers.get(params.driver)?.local ? config.host : null;
      return Effect.match(
        callDriver(tools, asking("acquire", params, occasion), isAcquired, (driver, limits) =>
          driver.acquire({ ...call, ...limits }),
        ),
        {
          onFailure: (reason) => ({ ...failed(reason), host }),
          onSuccess: ({ ref }) => ({ type: "done", ref, host, quietAt }) as const,
        },
      );
    },
    resume: change("resume", isRunning),
    stop: change("stop", isStopped),
    destroy: (params, occasion) => {
      const call = { ...about("destroy", params, occasion), ref: params.ref };
      return Effect.match(
        callDriver(tools, asking("destroy", params, occasion), isDestroyed, (driver, limits) =>
          driver.destroy({ ...call, ...limits }),
        ),
        { onFailure: doubtOf(occasion).failed, onSuccess: () => ({ type: "done" }) as const },
      );
    },
  };
}
