import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import { MoorlineError, refusal } from "./errors.ts";
/** What a defect says is for the log, not for the caller. */
export function logAndHide(defect: unknown): Effect.Effect<never, MoorlineError> {
  const hidden = refusal("outcome_unknown", "the server failed; its log says why");
  return Effect.andThen(Effect.logError("a request failed", Cause.die(defect)), Effect.fail(hidden));
}
