import { existsSync } from "node:fs";
import type { HandoverState } from "../../machines/handover/receipt.ts";
import type { Evidence, Liveness, Runner } from "../../machines/run/runner.ts";
import { revocationEpoch } from "../state/credential.ts";
import { checkpointOf, type Journal, readJournal, recordOf } from "../state/journal.ts";
import { paths } from "../state/layout.ts";
import { agentLiveness, runnerLiveness } from "../state/presence.ts";
import { homeOf, seats } from "../state/seats.ts";

/** Gathers what a runner's directory and the process table say about `run`. */
export async function examine(runner: Runner, run: string): Promise<Evidence> {
  // Liveness comes first: a journal read after the runner's death is its last word.
  const alive = await runnerLiveness(runner.directory, runner.process);
  const journal = journalOf(runner);
  const processes = await processesOf(runner, journal);
  if (!journal) return { runner: alive, processes, started: true, checkpoint: null, exit: null };

  const record = recordOf(journal, run);
  // A runner that died while ending a run leaves its outcome, which stands once nothing of the run is left.
  const outcome = processes === "dead" && alive === "dead" ? record?.outcome : null;
  const exit = record?.exit ?? outcome ?? null;
  return { runner: alive, processes, started: record !== undefined, checkpoint: checkpointOf(journal, run), exit };
}

/** Reads what the proof of a handover needs. */
export async function readHandover(runner: Runner): Promise<HandoverState> {
  const { directory } = runner;
  const stored = readJournal(directory);
  const found = {
    journal: stored && describe(directory, stored.journal, stored.digest),
    vanished: !existsSync(directory),
    archivePending: existsSync(paths.archiving(directory)),
    cleanupPending: existsSync(paths.clearing(directory)),
  };
  return { ...found, processes: await processesOf(runner, stored?.journal ?? null) };
}

/** The journal that this runner wrote to, even if it has been set aside. */
export function journalOf(runner: Runner): Journal | null {
  const home = homeOf(runner.directory, runner.process);
  return home === null ? null : (readJournal(home)?.journal ?? null);
}

function describe(directory: string, journal: Journal, digest: string): HandoverState["journal"] {
  const { identity, handover } = journal;
  return {
    digest,
    identity,
    handover: handover && { receipt: handover.receipt, phase: handover.phase },
    checkpoint: checkpointOf(journal, (handover?.receipt.to ?? identity).run),
    credential: { expiresAt: journal.credentialExpiresAt, revocationEpoch: revocationEpoch(directory) },
  };
}

async function processesOf(runner: Runner, journal: Journal | null): Promise<Liveness> {
  const { directory } = runner;
  if (journal) return journal.launched ? agentLiveness(directory, journal.launched) : "dead";
  // With no journal, any runner that the directory has had may have left an agent.
  const runners = [runner, ...seats(directory)];
  const found = await Promise.all(
    runners.map((each) => agentLiveness(directory, { runner: each.process, agent: null })),
  );
  return found.find((each) => each !== "dead") ?? "dead";
}
