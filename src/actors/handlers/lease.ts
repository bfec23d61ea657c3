import * as Effect from "effect/Effect";
import type { DriverCall } from "../../drivers/driver.ts";
import { type DriverFailureReason, driverFailures } from "../../machines/lease/failure.ts";
import type { DriverParams, LeaseCalls, ResourceParams } from "../../machines/lease/protocol.ts";
import type { SweepCalls } from "../../machines/sweep/protocol.ts";
import { answerIs, callDriver, isAcquired, isListing, labelsOf } from "./driver.ts";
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
        callDriver(tools, params.driver, isAnswer, (driver, limits) => driver[operation]({ ...call, ...limits })),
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
        callDriver(tools, params.driver, isAcquired, (driver, limits) => driver.acquire({ ...call, ...limits })),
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
        callDriver(tools, params.driver, isDestroyed, (driver, limits) => driver.destroy({ ...call, ...limits })),
        { onFailure: doubtOf(occasion).failed, onSuccess: () => ({ type: "done" }) as const },
      );
    },
  };
}

export function sweepHandlers(tools: Toolbox): Handlers<SweepCalls> {
  const failed = (reason: DriverFailureReason) => ({ type: "failed", reason }) as const;
  return {
    list: ({ driver: name, lease }, { tenant }) => {
      const labels = labelsOf(tools, tenant, lease);
      const isOurs = (resource: { labels: Record<string, string> }) =>
        Object.entries(labels).every(([key, value]) => resource.labels[key] === value);
      return Effect.match(
        callDriver(tools, name, isListing, (driver, { signal }) => driver.list({ labels, signal })),
        {
          onFailure: failed,
          onSuccess: (found) => ({ type: "done", refs: found.filter(isOurs).map(({ ref }) => ref) }) as const,
        },
      );
    },
    destroy: ({ driver: name, lease, generation, refs }, { tenant, isClaimed }) => {
      const call = { tenant, lease, generation, run: null, agent: null };
      const destroy = (ref: string) =>
        isClaimed()
          ? callDriver(tools, name, isDestroyed, (driver, limits) =>
              driver.destroy({ ...call, ...limits, ref, operationId: `${lease}.twin.${ref}` }),
            )
          : Effect.interrupt;
      return Effect.match(Effect.forEach(refs, destroy), {
        onFailure: failed,
        onSuccess: () => ({ type: "done" }) as const,
      });
    },
  };
}
