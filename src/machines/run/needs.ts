/** What a call needs of a node on a runner's machine. */
export const runnerNeeds = {
  runner: "runner",
  /** Waiting for news of an agent, which may take days and so has no cap. */
  watch: "watch",
} as const;
