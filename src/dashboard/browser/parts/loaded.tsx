import type { ComponentChildren, VNode } from "preact";
import { connection } from "../server/changes.ts";
import type { Reading } from "../server/reads.ts";
import { Prose } from "./command.tsx";

/** Why something could not be read, or that it is on its way. */
export function Trouble({ reading: { answer, failure, again } }: { reading: Reading<unknown> }): VNode | null {
  if (failure === undefined) return answer === undefined ? <p class="loading">Loading…</p> : null;
  // The sidebar says that once, for all that is shown.
  if (answer !== undefined && failure.code === "unanswered" && connection.value !== "Live") return null;
  return (
    <p class={`notice spread ${failure.code === "not_found" ? "quiet" : "bad"}`} role="alert">
      <span>
        <Prose text={failure.message} />
      </span>
      <button class="small" onClick={again}>
        Try again
      </button>
    </p>
  );
}

interface Props<Answer> {
  readonly reading: Reading<Answer>;
  readonly children: (answer: Answer) => ComponentChildren;
}

/** Shows an answer once there is one. After a failure the last answer stays, below the reason. */
export function Loaded<Answer>({ reading, children }: Props<Answer>): VNode {
  return (
    <>
      <Trouble reading={reading} />
      {reading.answer !== undefined && children(reading.answer)}
    </>
  );
}
