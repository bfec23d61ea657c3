import { runnerLimits } from "../../limits.ts";
import type { ProcessIdentity, Runner } from "../../machines/run/runner.ts";
import { endProcesses } from "../../process/end.ts";
import { liveness } from "../../process/identity.ts";
import { revoke } from "../state/credential.ts";
import { keyOf } from "../state/layout.ts";
import { agentLiveness, runnerLiveness } from "../state/presence.ts";
import { agentProcesses } from "../state/processes.ts";
import { entryOf, type Launched } from "../state/record.ts";
import { seats, wasSeated } from "../state/seats.ts";
import { call, closingMs, dies, exits } from "./call.ts";
import { recordOf } from "./evidence.ts";

/** Has the runner end the run and itself, and does whatever of that it leaves undone. */
export async function terminate(
  runner: Runner,
  run: string,
  signal: AbortSignal,
): Promise<{ readonly survivors: readonly number[] }> {
  const record = recordOf(runner);
  const ended = record && entryOf(record, run)?.exit;
  // A late call about an earlier run must not end the one that has the runner now.
  if (ended && record.identity.run !== run) return { survivors: ended.survivors };

  const { directory } = runner;
  withdraw(directory, runner.process);
  await askToClose(runner, signal);
  const itself = await endRunner(runner);
  const agent = await endAgent(directory, launchedUpTo(runner), signal);
  return { survivors: [...new Set([...itself, ...agent])] };
}

/** Its pid means nothing here, so it gets no signal from us. */
const isForeign = (process: ProcessIdentity): boolean => liveness(process) === "unknown";

async function endRunner({ directory, process }: Runner): Promise<readonly number[]> {
  if (isForeign(process)) return (await runnerLiveness(directory, process)) === "dead" ? [] : [process.pid];
  return (await endProcesses({ known: [process] }, { graceMs: runnerLimits.drainMs })).survivors;
}

async function endAgent(directory: string, launched: Launched, signal: AbortSignal): Promise<readonly number[]> {
  if (!isForeign(launched.runner)) {
    return (await endProcesses(agentProcesses(launched), { graceMs: runnerLimits.graceMs })).survivors;
  }
  // The warden of a dead runner takes this as its order to end the agent.
  withdraw(directory, launched.runner);
  const isDead = await dies(() => agentLiveness(directory, launched), closingMs, signal);
  return isDead ? [] : [(launched.agent ?? launched.runner).pid];
}

function withdraw(directory: string, runner: ProcessIdentity): void {
  try {
    if (wasSeated(directory, runner)) revoke(directory, runner);
  } catch {
    // A full disk must not save a run from being cancelled.
  }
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
  const launched = recordOf(runner)?.launched;
  const order = seats(runner.directory).map((seat) => keyOf(seat.process));
  const ours = launched && order.indexOf(keyOf(launched.runner)) <= order.indexOf(keyOf(runner.process));
  return ours ? launched : { runner: runner.process, agent: null };
}
