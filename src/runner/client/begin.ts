import { runnerLimits } from "../../limits.ts";
import type { Runner } from "../../machines/run/runner.ts";
import type { Turn } from "../runners.ts";
import { hasLaunched, recordOf } from "../state/journal.ts";
import { call } from "./call.ts";
import { journalOf } from "./evidence.ts";

/** Starts a turn. A repeat gives up on a frozen runner quietly, so that watching gets to find it unresponsive. */
export async function begin(runner: Runner, turn: Turn, signal: AbortSignal): Promise<void> {
  const journal = journalOf(runner);
  const isRepeat = journal && hasLaunched(journal, runner.process) && recordOf(journal, turn.identity.run);
  if (!isRepeat) return call(runner, "begin", turn, signal);

  const { answerMs, heartbeatMs } = runnerLimits;
  const patience = AbortSignal.timeout(Math.max(answerMs, Math.min(turn.noProgressMs ?? Infinity, heartbeatMs)));
  await call(runner, "begin", turn, AbortSignal.any([signal, patience])).catch((error: unknown) => {
    if (error !== patience.reason) throw error;
  });
}
