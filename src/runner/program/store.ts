import { EventEmitter } from "node:events";
import { runnerLimits } from "../../limits.ts";
import type { TurnIdentity } from "../../machines/run/runner.ts";
import { createOnce, replace } from "../state/files.ts";
import { encodeJournal, type Journal, type RunRecord, readJournal } from "../state/journal.ts";
import { paths } from "../state/layout.ts";

/** The runner's state directory is its working directory, which keeps its socket's path short. */
export const here = ".";

/** When a credential that is renewed now runs out. */
export function credentialExpiry(lingerMs: number): number {
  return Date.now() + lingerMs + runnerLimits.credentialSlackMs;
}

/** The seated runner's journal. Writes are synchronous, so no call can see or act on what is not yet durable. */
export class Store extends EventEmitter<{ change: [] }> {
  #journal: Journal;

  /** Gives a new directory its first journal. From then on a missing one means that something was lost. */
  static create(identity: TurnIdentity): void {
    const empty = { identity, launched: null, runs: [], handover: null, waits: null };
    createOnce(paths.journal(here), encodeJournal({ ...empty, credentialExpiresAt: credentialExpiry(0) }));
  }

  constructor() {
    super();
    const stored = readJournal(here);
    if (!stored) throw new Error("The journal is damaged, or of another version.");
    this.#journal = stored.journal;
    this.setMaxListeners(runnerLimits.connectionsMax);
  }

  get journal(): Journal {
    return this.#journal;
  }

  write(change: Partial<Journal>): void {
    const next = { ...this.#journal, ...change };
    replace(paths.journal(here), encodeJournal(next));
    this.#journal = next;
    this.emit("change");
  }

  writeRun(run: string, change: Partial<RunRecord>): void {
    this.write({ runs: this.#journal.runs.map((record) => (record.run === run ? { ...record, ...change } : record)) });
  }
}
