import { existsSync } from "node:fs";
import type { HandoverState } from "../../machines/handover/agreement.ts";
import type { Evidence, Liveness, Runner } from "../../machines/run/runner.ts";
import { revocationEpoch } from "../state/credential.ts";
import { paths } from "../state/layout.ts";
import { agentLiveness, runnerLiveness } from "../state/presence.ts";
import { checkpointOf, entryOf, type RunnerRecord, readRecord } from "../state/record.ts";
import { homeOf, seats } from "../state/seats.ts";

/** Gathers what a runner's directory and the process table say about `run`. */
export async function examine(runner: Runner, run: string): Promise<Evidence> {
  // Liveness comes first: a record read after the runner's death is its last word.
  const alive = await runnerLiveness(runner.directory, runner.process);
  const record = recordOf(runner);
  const processes = await processesOf(runner, record);
  if (!record) return { runner: alive, processes, started: true, checkpoint: null, exit: null };

  const entry = entryOf(record, run);
  // A runner that died while ending a run leaves its outcome, which stands once nothing of the run is left.
  const outcome = processes === "dead" && alive === "dead" ? entry?.outcome : null;
  const exit = entry?.exit ?? outcome ?? null;
  return { runner: alive, processes, started: entry !== undefined, checkpoint: checkpointOf(record, run), exit };
}

/** Reads what the proof of a handover needs. */
export async function readHandover(runner: Runner): Promise<HandoverState> {
  const { directory } = runner;
  const stored = readRecord(directory);
  const found = {
    record: stored && describe(directory, stored.record, stored.digest),
    vanished: !existsSync(directory),
    archivePending: existsSync(paths.archiving(directory)),
    cleanupPending: existsSync(paths.clearing(directory)),
  };
  return { ...found, processes: await processesOf(runner, stored?.record ?? null) };
}

/** The record that this runner wrote to, even if it has been set aside. */
export function recordOf(runner: Runner): RunnerRecord | null {
  const home = homeOf(runner.directory, runner.process);
  return home === null ? null : (readRecord(home)?.record ?? null);
}

function describe(directory: string, record: RunnerRecord, digest: string): HandoverState["record"] {
  const { identity, handover } = record;
  return {
    digest,
    identity,
    handover: handover && { receipt: handover.receipt, phase: handover.phase },
    checkpoint: checkpointOf(record, (handover?.receipt.to ?? identity).run),
    credential: { expiresAt: record.credentialExpiresAt, revocationEpoch: revocationEpoch(directory) },
  };
}

async function processesOf(runner: Runner, record: RunnerRecord | null): Promise<Liveness> {
  const { directory } = runner;
  if (record) return record.launched ? agentLiveness(directory, record.launched) : "dead";
  // With no record, any runner that the directory has had may have left an agent.
  const runners = [runner, ...seats(directory)];
  const found = await Promise.all(
    runners.map((each) => agentLiveness(directory, { runner: each.process, agent: null })),
  );
  return found.find((each) => each !== "dead") ?? "dead";
}
