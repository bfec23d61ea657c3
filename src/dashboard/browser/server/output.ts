// A run's output is not announced as a change. It is read in short requests, and waited for on a connection only if
// the browser can spare one, so that no number of windows uses them all up.
import { useSignal } from "@preact/signals";
import { useLayoutEffect } from "preact/hooks";
import { events, whileVisible } from "./events.ts";
import { pacing, sleep } from "./pacing.ts";
import { resyncs } from "./reads.ts";
import { asFailure, Failure, type Query, queryOf } from "./request.ts";

/** The longest that a timer can be set for. */
const foreverMs = 2 ** 31 - 1;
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
async function mayHaveGrown(route: string, position: Query, stop: AbortSignal): Promise<void> {
  const firstEvent = async () => {
    for await (const _ of events(`api/${route}/stream${queryOf(position)}`, stop)) return;
    await sleep(pacing.pollMs, stop);
  };
  if (!(await ifSpared(firstEvent).catch(() => false))) await sleep(pacing.pollMs, stop);
}

/** What is to follow a read: nothing, another at once or after a rest, or a wait for more past a position. */
export type Next = "nothing" | "at once" | "soon" | Query;

/** Resolves when everything is read again. An answer that merely did not come is also asked for sooner. */
function worthAnotherTry({ code }: Failure, stop: AbortSignal): Promise<void> {
  const [before, resynced] = [resyncs.peek(), new AbortController()];
  const unsubscribe = resyncs.subscribe((count) => count > before && resynced.abort());
  const waitMs = code === "unanswered" ? pacing.pollMs : foreverMs;
  return sleep(waitMs, AbortSignal.any([stop, resynced.signal])).finally(unsubscribe);
}

/** Reads a run's output while the component can be seen. It gives the reason for as long as it cannot. */
export function useOutput(
  route: "runs/log" | "runs/transcript",
  read: (stop: AbortSignal) => Promise<Next>,
  inputs: readonly unknown[],
): Failure | null {
  const failure = useSignal<Failure | null>(null);
  const follow = async (stop: AbortSignal) => {
    while (!stop.aborted) {
      const next = await read(stop).catch(asFailure);
      if (stop.aborted) return;
      failure.value = next instanceof Failure ? next : null;
      if (next === "nothing") return;
      if (next instanceof Failure) await worthAnotherTry(next, stop);
      else if (next === "soon") await sleep(pacing.restMs, stop);
      else if (next !== "at once") await mayHaveGrown(route, next, stop);
    }
  };
  useLayoutEffect(() => {
    const gone = new AbortController();
    whileVisible(gone.signal, follow);
    return () => gone.abort();
  }, inputs);
  return failure.value;
}
