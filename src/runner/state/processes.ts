import type { ProcessIdentity } from "../../machines/run/runner.ts";
import type { ProcessSelector } from "../../process/end.ts";
import { keyOf } from "./layout.ts";
import type { Launched } from "./record.ts";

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
export function agentProcesses({ runner, agent, directory }: Launched): ProcessSelector {
  return {
    marker: markerOf(runner),
    origin: directory ? { directory, since: runner } : undefined,
    ...(agent && { group: agent, known: [agent] }),
  };
}
