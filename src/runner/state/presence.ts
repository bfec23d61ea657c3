// Whether a runner and its agent live. Pids tell that in our own pid namespace, and sockets in any other.
import { statSync } from "node:fs";
import type { Liveness, ProcessIdentity } from "../../machines/run/runner.ts";
import { findProcesses } from "../../process/end.ts";
import { orNull } from "../../process/errors.ts";
import { isFromThisBoot, liveness } from "../../process/identity.ts";
import { isWithinEarshot, knock } from "../../process/sockets.ts";
import { readText } from "./files.ts";
import { paths } from "./layout.ts";
import { agentProcesses } from "./processes.ts";
import type { Launched } from "./record.ts";
import { homeOf, type Seat, seats } from "./seats.ts";

/** What tells a directory from a copy of it, in which every socket is silent. */
export function inodeOf(directory: string): string {
  return String(statSync(directory, { bigint: true }).ino);
}

/** Whether a runner of this directory still runs. */
export async function runnerLiveness(directory: string, runner: ProcessIdentity): Promise<Liveness> {
  const byPid = liveness(runner);
  return byPid === "unknown" ? (await bySockets(directory, runner)).runner : byPid;
}

/** Whether anything is left of an agent. */
export async function agentLiveness(directory: string, launched: Launched): Promise<Liveness> {
  const byPid = liveness(launched.agent ?? launched.runner);
  if (byPid === "unknown") return (await bySockets(directory, launched.runner)).agent;
  if (launched.agent && byPid === "alive") return byPid;
  return findProcesses(agentProcesses(launched)).length > 0 ? "alive" : "dead";
}

/** The runner that holds the directory, unless it is known to be dead. */
export async function occupant(directory: string): Promise<Seat | null> {
  const last = seats(directory).at(-1);
  return last && (await runnerLiveness(directory, last.process)) !== "dead" ? last : null;
}

async function bySockets(directory: string, runner: ProcessIdentity): Promise<Record<"runner" | "agent", Liveness>> {
  const home = homeOf(directory, runner);
  if (home === null) return { runner: "unknown", agent: "unknown" };
  const own = await knock(paths.socket(home, runner));
  const warden = await knock(paths.warden(home, runner));
  const inode = readText(paths.inode(home, runner));
  const hasWarden = inode !== null;
  // A socket that was deleted, or copied, is silent whatever became of its process.
  const isIntact = !hasWarden || (warden !== "missing" && inode === orNull(() => inodeOf(home)));
  const silenceProves = isIntact && homeOf(directory, runner) === home && isWithinEarshot(home, runner);

  const isDead = silenceProves && (own === "refuses" || own === "missing");
  // With no warden, only a reboot proves it, or a runner that ended its agent and then removed its socket.
  const leftNothing = hasWarden ? warden === "refuses" : own === "missing" || !isFromThisBoot(runner);
  return {
    runner: own === "answers" ? "alive" : isDead ? "dead" : "unknown",
    agent: warden === "answers" ? "alive" : isDead && leftNothing ? "dead" : "unknown",
  };
}
