import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { diskFaultOf, propertyOf } from "../../causes.ts";
import { type Driver, type DriverCall, labelKeys } from "../../drivers/driver.ts";
import { Line } from "../../machines/core/text.ts";
import { DriverFailureReason } from "../../machines/lease/failure.ts";
import type { Toolbox } from "./handler.ts";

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
  { node, config }: Toolbox,
  name: string,
  isAnswer: (answer: unknown) => answer is A,
  call: (driver: Driver, limits: Pick<DriverCall, "deadline" | "signal">) => PromiseLike<unknown>,
): Effect.Effect<A, DriverFailureReason> {
  const driver = node.drivers.get(name);
  if (driver === undefined) return Effect.fail("unavailable");
  return Effect.callback((resume) => {
    const controller = new AbortController();
    const finish = (outcome: Effect.Effect<A, DriverFailureReason>) => {
      clearTimeout(timer);
      resume(outcome);
    };
    const timer = setTimeout(() => {
      finish(Effect.fail("timeout"));
      controller.abort();
    }, config.driverTimeoutMs);
    const ask = async () => call(driver, { deadline: Date.now() + config.driverTimeoutMs, signal: controller.signal });
    ask().then(
      (answer) => finish(isAnswer(answer) ? Effect.succeed(answer) : Effect.fail("invalid_answer")),
      (error) => finish(Effect.fail(reasonOf(error))),
    );
    return Effect.sync(() => {
      clearTimeout(timer);
      controller.abort();
    });
  });
}

export function labelsOf({ node }: Toolbox, tenant: string, lease: string): Record<string, string> {
  return { [labelKeys.database]: node.settings.label, [labelKeys.tenant]: tenant, [labelKeys.lease]: lease };
}
