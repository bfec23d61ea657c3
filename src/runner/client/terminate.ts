import { runnerLimits } from "../../limits.ts";
import type { Runner } from "../../machines/run/runner.ts";
import { endProcesses } from "../../process/end.ts";
import { liveness } from "../../process/identity.ts";
import { revoke } from "../state/credential.ts";
import { type Launched, recordOf } from "../state/journal.ts";
import { keyOf } from "../state/layout.ts";
import { agentProcesses } from "../state/processes.ts";
import { seats, wasSeated } from "../state/seats.ts";
import { call, closingMs, exits } from "./call.ts";
import { journalOf } from "./evidence.ts";

/** Has the runner end the run and itself, and does whatever of that it leaves undone. */
export async function terminate(
  runner: Runner,
  run: string,
  signal: AbortSignal,
): Promise<{ readonly survivors: readonly number[] }> {
  if (liveness(runner.process) === "unknown") return { survivors: [runner.process.pid] };
  const journal = journalOf(runner);
  const ended = journal && recordOf(journal, run)?.exit;
  // A late call about an earlier run must not end the one that has the runner now.
  if (ended && journal.identity.run !== run) return { survivors: ended.survivors };

  try {
    if (wasSeated(runner.directory, runner.process)) revoke(runner.directory, runner.process);
  } catch {
    // A full disk must not save a run from being cancelled.
  }
  await askToClose(runner, signal);
  const itself = await endProcesses({ known: [runner.process] }, { graceMs: runnerLimits.drainMs });
  const agent = await endProcesses(agentProcesses(launchedUpTo(runner)), { graceMs: runnerLimits.graceMs });
  return { survivors: [...new Set([...itself.survivors, ...agent.survivors])] };
}

async function askToClose(runner: Runner, signal: AbortSignal): Promise<void> {
  try {
    await call(runner, "cancel", null, AbortSignal.any([signal, AbortSignal.timeout(runnerLimits.answerMs)]));
    await exits(runner, closingMs, signal);
  } catch {
    signal.throwIfAborted();
  }
}

/** The agent of this runner or of one before it, and never that of a successor. */
function launchedUpTo(runner: Runner): Launched {
  const launched = journalOf(runner)?.launched;
  const order = seats(runner.directory).map((seat) => keyOf(seat.process));
  const ours = launched && order.indexOf(keyOf(launched.runner)) <= order.indexOf(keyOf(runner.process));
  return ours ? launched : { runner: runner.process, agent: null };
}
