import { once } from "node:events";
import { runnerLimits } from "../../limits.ts";
import type { ExitReason } from "../../machines/run/runner.ts";
import type { Observation, Turn } from "../runners.ts";
import { isRevoked } from "../state/credential.ts";
import { checkpointOf, newsOf, recordOf } from "../state/journal.ts";
import { agentLiveness } from "../state/processes.ts";
import type { Seat } from "../state/seats.ts";
import { Countdown } from "../state/time.ts";
import { Executor } from "./executor.ts";
import { credentialExpiry, here, type Store } from "./store.ts";
import { ActiveTurn } from "./turn.ts";

/** A runner's life: it waits, holds a turn, perhaps stays warm for another, and closes. */
export class Holder {
  readonly seat: Seat;
  readonly store: Store;
  readonly #executor: Executor;
  readonly #closed = Promise.withResolvers<void>();
  readonly #linger = new Countdown(() => this.close("abandoned")).set(runnerLimits.beginMs);
  #state: "waiting" | "running" | "warm" | "closing" = "waiting";
  #turn: ActiveTurn | null = null;
  #turnRecorded: Promise<void> = Promise.resolve();

  constructor(seat: Seat, store: Store) {
    this.seat = seat;
    this.store = store;
    this.#executor = new Executor(seat.process, store, () => {
      if (this.warm) this.close(null);
    });
  }

  /** Resolves when the runner has nothing left to hold. */
  get closed(): Promise<void> {
    return this.#closed.promise;
  }

  get warm(): boolean {
    return this.#state === "warm";
  }

  /** The runner takes no more work. */
  get leaving(): boolean {
    return this.#state === "closing" || isRevoked(here, this.seat.process);
  }

  /** The run that the runner is tied to, once it has begun one. */
  get run(): string | null {
    return this.#state === "waiting" ? null : this.store.journal.identity.run;
  }

  heardFromNode(): void {
    this.#linger.restart();
  }

  /** Starts `turn` unless it was started before. */
  begin(turn: Turn): void {
    const { run } = turn.identity;
    if (this.#turn?.identity.run === run) return this.#turn.refreshTools(turn.tools);

    const { identity, handover, launched } = this.store.journal;
    const record = recordOf(this.store.journal, run);
    if (this.#state === "waiting") {
      if (launched && agentLiveness(launched) !== "dead") throw new Error("An earlier agent may still be alive.");
      // A predecessor saw this run to its end, and the journal already says how.
      if (record?.outcome) return this.close(null);
      if (record && !turn.acp?.session) throw new Error("A run that may have started can only be resumed.");
    } else {
      if (record) return;
      const handedOver = this.warm && identity.run === run && handover?.phase === "confirmed";
      if (!handedOver || !turn.acp) throw new Error("The runner was not handed over to this run.");
    }
    this.#start(turn);
  }

  /** Waits for news of `run`, and gives up in time for both sides to see that the other is there. */
  async watch(run: string, knownSession: string | null): Promise<Observation | null> {
    const { waits } = this.store.journal;
    const heartbeatMs = Math.min(runnerLimits.heartbeatMs, (waits?.lingerMs ?? Infinity) / 3);
    const heartbeat = new AbortController();
    const countdown = new Countdown(() => heartbeat.abort()).set(heartbeatMs);
    for (;;) {
      const news = newsOf(this.store.journal, run, knownSession);
      if (news || heartbeat.signal.aborted) {
        countdown.set(null);
        return news;
      }
      await once(this.store, "change", heartbeat).catch(() => {});
    }
  }

  /** Ends the agent and then the runner. With no reason a running turn gets no exit record, and may be resumed. */
  close(reason: ExitReason | null): void {
    if (this.#state === "closing") return;
    this.#state = "closing";
    this.#turn?.stop(isRevoked(here, this.seat.process) ? "cancelled" : reason);
    const done = () => this.#closed.resolve();
    this.#turnRecorded.then(() => this.#executor.endAgent()).then(done, done);
  }

  /** A runner that cannot go on, as with a full disk, takes its agent with it. */
  crash(error: unknown): void {
    this.#turn?.log.note(`The runner failed: ${String(error)}`);
    this.close(null);
  }

  #start(turn: Turn): void {
    const { journal } = this.store;
    const { run } = turn.identity;
    const record = { run, checkpoint: checkpointOf(journal, run), outcome: null, exit: null };
    const handover = journal.handover?.receipt.to.run === run ? journal.handover : null;
    const active = new ActiveTurn(turn);
    // From this write on, the agent may have started.
    this.store.write({
      identity: turn.identity,
      launched: this.warm ? journal.launched : { runner: this.seat.process, agent: null },
      runs: [...journal.runs.filter((each) => each.run !== run), record].slice(-runnerLimits.runsKeptMax),
      handover,
      waits: { lingerMs: turn.lingerMs, noProgressMs: turn.noProgressMs },
      credentialExpiresAt: handover?.receipt.credential.expiresAt ?? credentialExpiry(turn.lingerMs),
    });
    this.#state = "running";
    this.#turn = active;
    this.#linger.set(turn.lingerMs);
    this.#turnRecorded = this.#executor.execute(active).then(
      (warm) => this.#afterTurn(warm),
      (error: unknown) => this.crash(error),
    );
  }

  #afterTurn(warm: boolean): void {
    this.#turn?.log.close();
    this.#turn = null;
    if (!warm || this.#state === "closing") return this.close(null);
    this.#state = "warm";
    this.#linger.restart();
  }
}
