import { once } from "node:events";
import { runnerLimits } from "../../limits.ts";
import type { ExitReason } from "../../machines/run/runner.ts";
import type { KnownApproval, Observation, Turn } from "../runners.ts";
import { isRevoked } from "../state/credential.ts";
import { agentLiveness } from "../state/presence.ts";
import { checkpointOf, entryOf, newsOf, withoutAnswer } from "../state/record.ts";
import type { Seat } from "../state/seats.ts";
import { Countdown } from "../state/time.ts";
import { Mask } from "../transcript/mask.ts";
import { Executor } from "./executor.ts";
import { RunLog } from "./run-log.ts";
import { credentialExpiry, here, type Store } from "./store.ts";
import { ActiveTurn } from "./turn.ts";
import type { Warden } from "./warden.ts";

/** A runner's life: it waits, holds a turn, perhaps stays warm for another, and closes. */
export class Holder {
  readonly seat: Seat;
  readonly store: Store;
  readonly #executor: Executor;
  readonly #closed = Promise.withResolvers<void>();
  readonly #linger = new Countdown(() => this.close("abandoned")).set(runnerLimits.beginMs);
  /** Those of every turn so far, since a warm agent still has the first one's. */
  readonly #secrets = new Set<string>();
  #state: "waiting" | "running" | "warm" | "retiring" | "closing" = "waiting";
  #turn: ActiveTurn | null = null;
  #turnRecorded: Promise<void> = Promise.resolve();

  constructor(seat: Seat, store: Store, warden: Warden) {
    this.seat = seat;
    this.store = store;
    this.#executor = new Executor(seat.process, store, warden, () => {
      if (this.warm) this.#retire();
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
    return this.#state === "waiting" ? null : this.store.record.identity.run;
  }

  heardFromNode(): void {
    this.#linger.restart();
  }

  /** Starts `turn` unless it was started before. */
  async begin(turn: Turn): Promise<void> {
    // The one wait comes first, so that nothing changes between the checks below and the start.
    const earlier = this.#state === "waiting" ? this.store.record.launched : null;
    const isClear = !earlier || (await agentLiveness(here, earlier)) === "dead";
    if (this.leaving) return;

    const { run } = turn.identity;
    if (this.#turn?.identity.run === run) return this.#turn.refreshTools(turn.tools);

    const { identity, handover } = this.store.record;
    const entry = entryOf(this.store.record, run);
    if (this.#state === "waiting") {
      if (!isClear) throw new Error("An earlier agent may still be alive.");
      // A predecessor saw this run to its end, and the record already says how.
      if (entry?.outcome) return this.close(null);
      if (entry && !turn.acp?.session) throw new Error("A run that may have started can only be resumed.");
    } else {
      if (entry) return;
      const handedOver = this.warm && identity.run === run && handover?.phase === "confirmed";
      if (!handedOver || !turn.acp) throw new Error("The runner was not handed over to this run.");
    }
    this.#start(turn);
  }

  /** Waits for news of `run`, and gives up in time for both sides to see that the other is there. */
  async watch(run: string, knownSession: string | null, approval: KnownApproval | null): Promise<Observation | null> {
    const approvals = () => (this.#turn?.identity.run === run ? this.#turn.approvals : null);
    if (approval?.answer) approvals()?.answer(approval.id, approval.answer);
    const { waits } = this.store.record;
    const heartbeatMs = Math.min(runnerLimits.heartbeatMs, (waits?.lingerMs ?? Infinity) / 3);
    const heartbeat = new AbortController();
    const countdown = new Countdown(() => heartbeat.abort()).set(heartbeatMs);
    for (;;) {
      const news = newsOf(this.store.record, run, knownSession) ?? approvals()?.newsFor(approval) ?? null;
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
    const done = () => {
      this.store.arrears.pay();
      this.#closed.resolve();
    };
    this.#turnRecorded.then(() => this.#executor.endAgent()).then(done, done);
  }

  /** A runner that cannot go on takes its agent with it. */
  crash(error: unknown): void {
    this.#turn?.log.note(`The runner failed: ${String(error)}`);
    this.close(null);
  }

  #start(turn: Turn): void {
    const { record } = this.store;
    const { run } = turn.identity;
    const entry = { run, checkpoint: checkpointOf(record, run), outcome: null, exit: null };
    const handover = record.handover?.receipt.to.run === run ? record.handover : null;
    for (const secret of turn.secrets ?? []) this.#secrets.add(secret);
    const log = new RunLog(turn, this.store.arrears, new Mask(this.#secrets));
    const started = {
      identity: turn.identity,
      launched: this.warm ? record.launched : { runner: this.seat.process, agent: null },
      runs: [...record.runs.filter((each) => each.run !== run).map(withoutAnswer), entry].slice(
        -runnerLimits.runsKeptMax,
      ),
      handover,
      waits: { lingerMs: turn.lingerMs, noProgressMs: turn.noProgressMs },
      credentialExpiresAt: handover?.receipt.credential.expiresAt ?? credentialExpiry(turn.lingerMs),
    };
    try {
      // From this write on, the agent may have started.
      this.store.commit(started);
    } catch (error) {
      log.close();
      throw error;
    }
    if (!entryOf(record, run)) for (const note of turn.notes ?? []) log.note(note);
    const active = new ActiveTurn(turn, log, () => this.store.emit("change"));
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
    if (this.#state === "closing") return;
    this.#linger.restart();
    if (warm) this.#state = "warm";
    else this.#retire();
  }

  /** Closes, but not while it alone knows how a run ended: until the disk has that, nodes must be able to ask. */
  #retire(): void {
    this.#state = "retiring";
    void this.#executor.endAgent();
    this.store.arrears.whenPaid(() => this.close(null));
  }
}
