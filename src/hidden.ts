import * as Cause from "effect/Cause";
/** What a defect says is for the log, not for the caller. */
export function logAndHide(defect: unknown): Effect.Effect<never, MoorlineError> {
  const hidden = refusal("outcome_unknown", "the server failed; its log says why");
  return Effect.andThen(Effect.logError("a request failed", Cause.die(defect)), Effect.fail(hidden));
}

