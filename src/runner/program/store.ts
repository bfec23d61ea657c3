import { EventEmitter } from "node:events";
import { runnerLimits } from "../../limits.ts";
import type { TurnIdentity } from "../../machines/run/runner.ts";
import { createOnce, replace } from "../state/files.ts";
import { encodeJournal, type Journal, type RunRecord, readJournal } from "../state/journal.ts";
import { paths } from "../state/layout.ts";
import { Arrears } from "./arrears.ts";

/** The runner's state directory is its working directory, which keeps its socket's path short. */
export const here = ".";

/** When a credential that is renewed now runs out. */
export function credentialExpiry(lingerMs: number): number {
  return Date.now() + lingerMs + runnerLimits.credentialSlackMs;
}

/** The seated runner's journal. Writes are synchronous, so no call sees a change before the disk was offered it. */
export class Store extends EventEmitter<{ change: [] }> {
  readonly arrears: Arrears = new Arrears();
  readonly #save = (): void => replace(paths.journal(here), encodeJournal(this.#journal));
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

  /** Makes a change that must be durable before it is acted on. If the disk refuses, this throws and nothing changes. */
  commit(change: Partial<Journal>): void {
    const next = { ...this.#journal, ...change };
    replace(paths.journal(here), encodeJournal(next));
    this.#journal = next;
    this.emit("change");
  }

  /** Records what is true whether or not the disk takes it now. Nodes hear it over the socket meanwhile. */
  write(change: Partial<Journal>): void {
    this.#journal = { ...this.#journal, ...change };
    this.arrears.add(this.#save);
    this.arrears.pay();
    this.emit("change");
  }

  writeRun(run: string, change: Partial<RunRecord>): void {
    this.write({ runs: this.#journal.runs.map((record) => (record.run === run ? { ...record, ...change } : record)) });
  }
}
