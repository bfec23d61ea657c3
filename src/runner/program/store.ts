import { EventEmitter } from "node:events";
import { runnerLimits } from "../../limits.ts";
import type { TurnIdentity } from "../../machines/run/runner.ts";
import { createOnce, replace } from "../state/files.ts";
import { paths } from "../state/layout.ts";
import { encodeRecord, type RunEntry, type RunnerRecord, readRecord } from "../state/record.ts";
import { Arrears } from "./arrears.ts";

/** The runner's state directory is its working directory, which keeps its socket's path short. */
export const here = ".";

/** When a credential that is renewed now runs out. */
export function credentialExpiry(lingerMs: number): number {
  return Date.now() + lingerMs + runnerLimits.credentialSlackMs;
}

/** The seated runner's record. Writes are synchronous, so no call sees a change before the disk was offered it. */
export class Store extends EventEmitter<{ change: [] }> {
  readonly arrears: Arrears = new Arrears();
  readonly #save = (): void => replace(paths.record(here), encodeRecord(this.#record));
  #record: RunnerRecord;

  /** Gives a new directory its first record. From then on a missing one means that something was lost. */
  static create(identity: TurnIdentity): void {
    const empty = { identity, launched: null, runs: [], handover: null, waits: null };
    createOnce(paths.record(here), encodeRecord({ ...empty, credentialExpiresAt: credentialExpiry(0) }));
  }

  constructor() {
    super();
    const stored = readRecord(here);
    if (!stored) throw new Error("The record is damaged, or of another version.");
    this.#record = stored.record;
    this.setMaxListeners(runnerLimits.connectionsMax);
  }

  get record(): RunnerRecord {
    return this.#record;
  }

  /** Makes a change that must be durable before it is acted on. If the disk refuses, this throws and nothing changes. */
  commit(change: Partial<RunnerRecord>): void {
    const next = { ...this.#record, ...change };
    replace(paths.record(here), encodeRecord(next));
    this.#record = next;
    this.emit("change");
  }

  /** Records what is true whether or not the disk takes it now. Nodes hear it over the socket meanwhile. */
  write(change: Partial<RunnerRecord>): void {
    this.#record = { ...this.#record, ...change };
    this.arrears.add(this.#save);
    this.arrears.pay();
    this.emit("change");
  }

  writeRun(run: string, change: Partial<RunEntry>): void {
    this.write({ runs: this.#record.runs.map((entry) => (entry.run === run ? { ...entry, ...change } : entry)) });
  }
}
