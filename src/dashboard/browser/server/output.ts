// A run's output is not announced as a change. It is read in short requests, and waited for on a connection only if
// the browser can spare one, so that no number of windows uses them all up.
import { connection } from "./changes.ts";
import { events } from "./events.ts";
import { pacing, sleep } from "./pacing.ts";
import { asFailure, type Failure, type Query, queryOf } from "./request.ts";

const spareConnections = ["moorline.output:1", "moorline.output:2"];

/** Runs the job if fewer than two such are running in all windows together, and says whether it did. */
async function ifSpared(job: () => Promise<unknown>): Promise<boolean> {
  for (const name of isSecureContext ? spareConnections : []) {
    const hasRun = await navigator.locks.request(name, { ifAvailable: true }, (lock) => lock && job().then(() => true));
    if (hasRun) return true;
  }
  return false;
}

/** Resolves when there may be more output past a position. On a spare connection, the wait causes no SQL. */
export async function mayHaveGrown(route: string, position: Query, stop: AbortSignal): Promise<void> {
  const firstEvent = async () => {
    for await (const _ of events(`api/${route}/stream${queryOf(position)}`, stop)) return;
    await sleep(pacing.pollMs, stop);
  };
  if (!(await ifSpared(firstEvent).catch(() => false))) await sleep(pacing.pollMs, stop);
}

/**
 * Takes steps until one says that the output has ended. After a failure it goes on by itself if the supervisor was
 * away, and otherwise stops.
 */
export async function stepUntilEnded(
  step: () => Promise<boolean>,
  onFailure: (failure: Failure | null) => void,
  stop: AbortSignal,
): Promise<void> {
  for (let hasEnded = false; !hasEnded && !stop.aborted; ) {
    try {
      hasEnded = await step();
      onFailure(null);
    } catch (error) {
      const failure = asFailure(error);
      if (stop.aborted) return;
      onFailure(failure);
      if (!/unanswered|unavailable|busy/.test(failure.code)) return;
      do await sleep(pacing.pollMs, stop);
      while (connection.peek() !== "Live" && !stop.aborted);
    }
  }
}
