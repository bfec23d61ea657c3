import * as Effect from "effect/Effect";
import { cliLimits } from "../../limits.ts";
import { toFailure } from "../failure.ts";

/** One thing that was looked at. Only `fail` makes `doctor` exit with 1. */
export interface Check {
  readonly name: string;
  readonly status: "ok" | "warn" | "fail";
  readonly detail: string;
}

export type Finding = Omit<Check, "name">;

export const ok = (detail: string): Finding => ({ status: "ok", detail });
export const warn = (detail: string): Finding => ({ status: "warn", detail });
export const fail = (detail: string): Finding => ({ status: "fail", detail });

/** A probe that fails or hangs is a finding like any other. */
export function check<R>(name: string, probe: Effect.Effect<Finding, unknown, R>): Effect.Effect<Check, never, R> {
  return probe.pipe(
    Effect.timeoutOrElse({
      duration: cliLimits.doctorProbeMs,
      orElse: () => Effect.succeed(fail("no answer in time")),
    }),
    Effect.catch((error) => Effect.succeed(fail(toFailure(error).message))),
    Effect.map((finding) => ({ name, ...finding })),
  );
}
