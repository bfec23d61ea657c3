import type { EntityOf } from "../../machines/core/protocols.ts";
import { owesExport } from "../../machines/run/settlement.ts";
import { describeFinalizationFailure } from "../../machines/run/waits.ts";
import type { KindView } from "../core/view.ts";
import { askedBy } from "./approvals.ts";
import { commandLines, hasCommand } from "./command.ts";

type Run = EntityOf<"run">;

/** Undefined leaves it to the run's wait. To ask a person, or to be cancelled by one, is no problem. */
function problemOf(run: Run): string | null | undefined {
  const { failure, startedAt, outcome, hold } = run.context;
  if (askedBy(run) !== null) return null;
  if (hold !== null) return undefined;
  if (failure !== null && startedAt !== null) return describeFinalizationFailure(run.context);
  if (run.status !== "failed" && run.status !== "timed_out") return undefined;
  return outcome?.detail ?? "it reported that it had failed";
}

/** What a list says of a run, and which actions are worth offering. */
export const listingOfRun: Pick<KindView<Run>, "caption" | "titles" | "helps"> = {
  caption: (run) => ({ title: `agent ${run.context.agent}`, problem: problemOf(run) }),
  titles: (runs, reader) =>
    commandLines(
      reader,
      runs.filter(hasCommand).map(({ id }) => id),
    ),
  helps(action, { status, context }, { wait }) {
    // All that it would do for a run that has succeeded is export the same work again.
    if (action === "retry") return status !== "succeeded" || owesExport(context);
    // Processes that are being ended need nobody's word, until that goes wrong.
    return action !== "resolve" || wait?.stuck === true;
  },
};
