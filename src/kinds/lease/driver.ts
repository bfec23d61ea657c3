import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Attempt } from "../../actors/hosted.ts";
import { diskFaultOf, propertyOf } from "../../causes.ts";
import { type Driver, type DriverCall, DriverError, labelKeys } from "../../drivers/driver.ts";
import { Line } from "../../machines/core/text.ts";
import { DriverFailureReason, driverFailures } from "../../machines/lease/failure.ts";
import type { Toolbox } from "../core/toolbox.ts";

const isReason = Schema.is(DriverFailureReason);

/** Goes by name, not by class: a driver may have been built against another copy of this package. */
function reasonOf(error: unknown): DriverFailureReason {
  const reason = propertyOf(error, "reason");
  if (propertyOf(error, "name") === "DriverError" && isReason(reason)) return reason;
  return diskFaultOf(error) ?? "outcome_unknown";
}

export function answerIs<const A extends string>(...answers: readonly A[]): (answer: unknown) => answer is A {
  return (answer): answer is A => answers.includes(answer as A);
}

export const isAcquired = Schema.is(Schema.Struct({ ref: Line }));
export const isListing = Schema.is(
  Schema.Array(
    Schema.Struct({ ref: Line, labels: Schema.Record(Schema.String, Schema.String), createdAt: Schema.Finite }),
  ),
);

/** Calls a driver within its deadline. A throw, a hang or nonsense becomes a reason, and nothing it wrote goes further. */
export function callDriver<A>(
  { node, config, drivers }: Toolbox,
  { driver: name, operation, ...about }: { driver: string; operation: string; tenant: string; id?: string },
  isAnswer: (answer: unknown) => answer is A,
  call: (driver: Driver, limits: Pick<DriverCall, "deadline" | "signal">) => PromiseLike<unknown>,
): Effect.Effect<A, DriverFailureReason> {
  const driver = drivers.get(name);
  if (driver === undefined) return Effect.fail("unavailable");
  // With a plain timer, since a timeout of Effect's takes two more fibers for each call.
  return Effect.callback((resume) => {
    const controller = new AbortController();
    const withdraw = () => {
      clearTimeout(timer);
      controller.abort();
    };
    const fail = (error: unknown) => {
      if (controller.signal.aborted) return;
      clearTimeout(timer);
      const reason = reasonOf(error);
      node.report(error, { during: `driver ${name}: ${operation}`, ...about }, driverFailures[reason].message);
      resume(Effect.fail(reason));
    };
    const timer = setTimeout(() => {
      fail(new DriverError("timeout"));
      controller.abort();
    }, config.driverTimeoutMs);
    const ask = async () => call(driver, { deadline: Date.now() + config.driverTimeoutMs, signal: controller.signal });
    ask()
      .then((answer) => {
        if (!isAnswer(answer)) return fail(new DriverError("invalid_answer"));
        clearTimeout(timer);
        resume(Effect.succeed(answer));
      })
      .catch(fail);
    return Effect.sync(withdraw);
  });
}

/** Whose resources these are. With null they are a pool's, and have no tenant, so that any tenant's lease may take one over. */
export function ownerLabels(database: string, tenant: string | null): Record<string, string> {
  return {
    [labelKeys.database]: database,
    ...(tenant === null ? { [labelKeys.pool]: "true" } : { [labelKeys.tenant]: tenant }),
  };
}

export function labelsOf({ node }: Toolbox, tenant: string | null, lease: string): Record<string, string> {
  return { ...ownerLabels(node.settings.label, tenant), [labelKeys.lease]: lease };
}

/** Which driver is asked what, and for whom. */
export function asking(
  operation: string,
  { driver }: { driver: string },
  { tenant, id }: Pick<Attempt, "tenant" | "id">,
): Parameters<typeof callDriver>[1] {
  return { driver, operation, tenant, id };
}
