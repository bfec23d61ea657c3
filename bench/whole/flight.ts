// Takes runs through a system, inside its node's process.
import { setImmediate, setTimeout } from "node:timers/promises";
import pg from "pg";
import { monotonicMs } from "../numbers.ts";
import { numbers } from "../systems/leases.ts";
import type { WholeSettings, Workload } from "./workload.ts";

/** From a lone run's start until its result is committed, and until its sandbox's destruction is. */
export interface LoneRun {
  readonly resultMs: number;
  readonly wholeMs: number;
}

export interface Flight {
  /** Ends when all the runs, and all bookkeeping, are committed. */
  together(count: number, inFlight: number): Promise<void>;
  oneByOne(count: number): Promise<LoneRun[]>;
  /** The driver's calls to destroy, since this was last asked, for the runs of a client in another process. */
  destroyedForClient(): Promise<number[]>;
  hearDestroyed(runs: number[]): void;
}

export async function openFlight(workload: Workload, settings: WholeSettings): Promise<Flight> {
  const awaited = new Map<number, () => void>();
  const forClient: number[] = [];
  let wakeRelay = () => {};
  let started = 0;

  function onDestroy(n: number): void {
    const resolve = awaited.get(n);
    if (resolve) return resolve();
    forClient.push(n);
    wakeRelay();
  }

  const run = await workload.open(settings, onDestroy);
  // What is durable is learnt in the same way for every system: from a connection that is not its own, nor counted.
  const observer = new pg.Client({ connectionString: settings.url, options: "-c log_statement=none" });
  await observer.connect();
  const hasRow = async (name: "destroyed" | "unfinished", ...values: string[]) =>
    (await observer.query({ name, text: `${workload[name]} limit 1`, values })).rowCount === 1;

  async function untilDestroyIsCalled() {
    const n = ++started;
    const called = new Promise<void>((resolve) => awaited.set(n, resolve));
    const key = await run(n);
    const resultAt = monotonicMs();
    await called;
    awaited.delete(n);
    return { key, resultAt };
  }

  async function untilFinished(): Promise<void> {
    while (await hasRow("unfinished")) await setTimeout(1);
  }

  return {
    async together(count, inFlight) {
      const last = started + count;
      const lane = async () => {
        while (started < last) await untilDestroyIsCalled();
      };
      await Promise.all(numbers(inFlight).map(lane));
      await untilFinished();
    },
    async oneByOne(count) {
      const runs = [];
      for (const _ of numbers(count)) {
        const began = monotonicMs();
        const { key, resultAt } = await untilDestroyIsCalled();
        // The system gets its turn to write before each look. A timer would round the time up by a millisecond.
        do await setImmediate();
        while (!(await hasRow("destroyed", key)));
        runs.push({ resultMs: resultAt - began, wholeMs: monotonicMs() - began });
        await untilFinished();
      }
      return runs;
    },
    async destroyedForClient() {
      if (forClient.length === 0) await new Promise<void>((resolve) => (wakeRelay = resolve));
      await setImmediate();
      return forClient.splice(0);
    },
    hearDestroyed: (runs) => runs.forEach(onDestroy),
  };
}
