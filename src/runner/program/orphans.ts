import { setTimeout as sleep } from "node:timers/promises";
import { runnerLimits } from "../../limits.ts";
import { endProcesses, findProcesses } from "../../process/end.ts";
import { isRevoked } from "../state/credential.ts";
import { agentProcesses } from "../state/processes.ts";
import { here } from "./store.ts";
import type { Charge } from "./warden.ts";

/** What a warden runs once its runner is dead. It stays while the agent does, and ends it when the runner would have. */
export async function lookAfter({ launched, deadlineAt, lingerMs }: Charge): Promise<void> {
  const endAt = Math.min(deadlineAt ?? Infinity, Date.now() + lingerMs);
  const selector = agentProcesses(launched);

  // One scan can miss a process that is forking just then.
  while (findProcesses(selector).length > 0 || findProcesses(selector).length > 0) {
    if (Date.now() >= endAt || isRevoked(here, launched.runner)) {
      await endProcesses(selector, { graceMs: runnerLimits.graceMs });
    }
    await sleep(runnerLimits.orphanCheckMs);
  }
}
