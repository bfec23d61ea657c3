import type { Liveness, ProcessIdentity } from "../../machines/run/runner.ts";
import { findProcesses, type ProcessSelector } from "../../process/end.ts";
import { liveness } from "../../process/identity.ts";
import type { Launched } from "./journal.ts";
import { keyOf } from "./layout.ts";

/** The part of a runner's own environment that it and its agent may see. */
export function inheritedEnvironment(): Record<string, string> {
  const allowed = /^(PATH|HOME|USER|LOGNAME|SHELL|LANG|LANGUAGE|LC_[A-Z]+|TZ|TMPDIR)$/;
  return Object.fromEntries(
    Object.entries(process.env).flatMap(([name, value]) => (value && allowed.test(name) ? [[name, value]] : [])),
  );
}

/** The variable that gives away a runner's agent and its descendants, even those that left its process group. */
export function markerOf(runner: ProcessIdentity): { readonly name: string; readonly value: string } {
  return { name: "MOORLINE_RUNNER", value: keyOf(runner) };
}

/** Selects an agent and all that it started, whether or not its pid was recorded in time. */
export function agentProcesses({ runner, agent }: Launched): ProcessSelector {
  return { marker: markerOf(runner), ...(agent && { group: agent, known: [agent] }) };
}

/** Whether anything is left of an agent. */
export function agentLiveness(launched: Launched): Liveness {
  const recorded = liveness(launched.agent ?? launched.runner);
  if (recorded === "unknown" || (launched.agent && recorded === "alive")) return recorded;
  return findProcesses(agentProcesses(launched)).length > 0 ? "alive" : "dead";
}
