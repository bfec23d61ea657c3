import * as Effect from "effect/Effect";
import type { Attempt, Handlers } from "../../actors/hosted.ts";
import type { DriverCall } from "../../drivers/driver.ts";
import { type DriverFailureReason, driverFailures } from "../../machines/lease/failure.ts";
import type { DriverParams, LeaseCalls, LeaseContext, ResourceParams } from "../../machines/lease/protocol.ts";
import { isRemote } from "../../sandbox/exec.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { answerIs, asking, callDriver, isAcquired, labelsOf } from "./driver.ts";

const isRunning = answerIs("running", "gone");
const isStopped = answerIs("stopped", "gone");
const isDestroyed = answerIs("destroyed", "gone");

function about(
  operation: string,
  { generation, run, agent }: DriverParams,
  { tenant, id }: Attempt,
): Omit<DriverCall, "deadline" | "signal"> {
  return {
    tenant,
    lease: id,
    operationId: `${id}.${generation}.${operation}`,
    generation,
    run: run || null,
    agent: agent || null,
  };
}

export function leaseHandlers(tools: Toolbox): Handlers<LeaseCalls> {
  const { node, config } = tools;

  /** No attempt that has been begun by now can have a later deadline than this, however far our reading of the clock lags. */
  const unansweredIn = ({ interrupted }: Attempt) => {
    const latest = node.now() + config.driverTimeoutMs + config.claimTtlMs;
    return {
      quietAt: interrupted === null ? null : latest,
      failed: (reason: DriverFailureReason) =>
        ({
          type: "failed",
          reason,
          quietAt: interrupted !== null || driverFailures[reason].unanswered ? latest : null,
        }) as const,
    };
  };

  const remoteness = ({ driver }: DriverParams) =>
    isRemote(tools.drivers.get(driver)) ? { remote: true as const } : {};

  const change =
    (operation: "resume" | "stop", isAnswer: (answer: unknown) => answer is string) =>
    (params: ResourceParams, attempt: Attempt) => {
      const { quietAt, failed } = unansweredIn(attempt);
      const call = { ...about(operation, params, attempt), ref: params.ref };
      return Effect.match(
        callDriver(tools, asking(operation, params, attempt), isAnswer, (driver, limits) =>
          driver[operation]({ ...call, ...limits }),
        ),
        {
          onFailure: failed,
          onSuccess: (answer) =>
            answer === "gone"
              ? ({ type: "gone" } as const)
              : ({ type: "done", quietAt, ...remoteness(params) } as const),
        },
      );
    };

  return {
    acquire: (params, attempt) => {
      const { quietAt, failed } = unansweredIn(attempt);
      const { spec, workspacePath } = params;
      const call = {
        ...about("acquire", params, attempt),
        spec,
        workspacePath,
        labels: labelsOf(
          tools,
          (attempt.context as LeaseContext).pool === undefined ? attempt.tenant : null,
          attempt.id,
        ),
      };
      const host = tools.drivers.get(params.driver)?.local ? config.host : null;
      return Effect.match(
        callDriver(tools, asking("acquire", params, attempt), isAcquired, (driver, limits) =>
          driver.acquire({ ...call, ...limits }),
        ),
        {
          onFailure: (reason) => ({ ...failed(reason), host }),
          onSuccess: ({ ref }) => ({ type: "done", ref, host, quietAt, ...remoteness(params) }) as const,
        },
      );
    },
    resume: change("resume", isRunning),
    stop: change("stop", isStopped),
    destroy: (params, attempt) => {
      const call = { ...about("destroy", params, attempt), ref: params.ref };
      return Effect.match(
        callDriver(tools, asking("destroy", params, attempt), isDestroyed, (driver, limits) =>
          driver.destroy({ ...call, ...limits }),
        ),
        { onFailure: unansweredIn(attempt).failed, onSuccess: () => ({ type: "done" }) as const },
      );
    },
  };
}
