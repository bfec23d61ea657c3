import { runnerLimits } from "../../limits.ts";
import type { Runner } from "../../machines/run/runner.ts";
import type { Turn } from "../runners.ts";
import { entryOf, hasLaunched } from "../state/record.ts";
import { call } from "./call.ts";
import { recordOf } from "./evidence.ts";

/** Starts a turn. A repeat gives up on a frozen runner quietly, so that watching gets to find it unresponsive. */
export async function begin(runner: Runner, turn: Turn, signal: AbortSignal): Promise<void> {
  const record = recordOf(runner);
  const isRepeat = record && hasLaunched(record, runner.process) && entryOf(record, turn.identity.run);
  if (!isRepeat) return call(runner, "begin", turn, signal);

  const { answerMs, heartbeatMs } = runnerLimits;
  const patience = AbortSignal.timeout(Math.max(answerMs, Math.min(turn.noProgressMs ?? Infinity, heartbeatMs)));
  await call(runner, "begin", turn, AbortSignal.any([signal, patience])).catch((error: unknown) => {
    if (error !== patience.reason) throw error;
  });
}
