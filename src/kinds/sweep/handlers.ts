import * as Effect from "effect/Effect";
import type { Handlers } from "../../actors/hosted.ts";
import type { DriverFailureReason } from "../../machines/lease/failure.ts";
import type { SweepCalls, SweepContext } from "../../machines/sweep/protocol.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { answerIs, asking, callDriver, isListing, labelsOf } from "../lease/driver.ts";

const isDestroyed = answerIs("destroyed", "gone");
const isState = answerIs("running", "stopped", "in_transition", "gone");
const failed = (reason: DriverFailureReason) => Effect.succeed({ type: "failed", reason } as const);
const nobody = { run: null, agent: null };

export function sweepHandlers(tools: Toolbox): Handlers<SweepCalls> {
  return {
    list: (params, attempt) =>
      Effect.gen(function* () {
        const { tenant } = attempt;
        const { lease, keep, generation, isPooled } = attempt.context as SweepContext;
        const labels = labelsOf(tools, isPooled ? null : tenant, lease);
        const listed = yield* callDriver(tools, asking("list", params, attempt), isListing, (driver, { signal }) =>
          driver.list({ labels, signal }),
        );
        const refs = listed
          .filter((resource) => Object.entries(labels).every(([key, value]) => resource.labels[key] === value))
          .map(({ ref }) => ref);
        if (keep === null || refs.length === 0 || refs.includes(keep)) return { type: "done", refs } as const;

        // If the lease's own resource exists and is not listed, one of these may be it under a new name.
        const call = { ...nobody, tenant, lease, generation, ref: keep, operationId: `${lease}.twin` };
        const own = yield* callDriver(tools, asking("inspect", params, attempt), isState, (driver, limits) =>
          driver.inspect({ ...call, ...limits }),
        );
        return { type: "done", refs: own === "gone" ? refs : [] } as const;
      }).pipe(Effect.catch(failed)),

    destroy: (params, attempt) => {
      const { lease, generation, refs } = params;
      const call = { ...nobody, tenant: attempt.tenant, lease, generation };
      const destroy = (ref: string) =>
        attempt.isClaimed()
          ? callDriver(tools, asking("destroy", params, attempt), isDestroyed, (driver, limits) =>
              driver.destroy({ ...call, ...limits, ref, operationId: `${lease}.twin.${ref}` }),
            )
          : Effect.interrupt;
      return Effect.catch(Effect.as(Effect.forEach(refs, destroy), { type: "done" } as const), failed);
    },
  };
}
