const second = 1000;

/** How long the dashboard waits, and how often it asks. */
export const pacing = {
  answerMs: 10 * second,
  /** For what has git or a driver look at something first. */
  slowAnswerMs: 60 * second,
  probeMs: 3 * second,
  /** The server writes to a stream every 15 s, so one that is silent for this long is dead. */
  silenceMs: 35 * second,
  firstReconnectMs: 500,
  lastReconnectMs: 8 * second,
  /** Between two reads of the same thing, however fast it changes. */
  restMs: 250,
  /** Between looks at a run's output, when no connection can be spared to wait for more. */
  pollMs: 2 * second,
  /** How long a request for approval is shown before it can be answered. */
  glanceMs: 700,
  /** How long good news is shown. */
  goodNewsMs: 8 * second,
} as const;

/** Resolves after the time, or as soon as the signal aborts. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", wake);
  });
}

/** Merges calls: one job runs at a time, with a rest after it, and the last call is never lost. */
export function merged(job: () => Promise<void>, restMs: number): () => void {
  let isWanted = false;
  let isWorking = false;
  const work = async () => {
    isWorking = true;
    while (isWanted) {
      isWanted = false;
      await job();
      await sleep(restMs);
    }
    isWorking = false;
  };
  return () => {
    isWanted = true;
    if (!isWorking) void work();
  };
}
