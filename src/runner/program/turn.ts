import { runnerLimits } from "../../limits.ts";
import type { ExitReason, TurnIdentity } from "../../machines/run/runner.ts";
import type { Turn } from "../runners.ts";
import { Countdown } from "../state/time.ts";
import { Approvals } from "./approvals.ts";
import type { RunLog } from "./run-log.ts";

/** A turn under way: its log, its clocks, and the first reason to stop it. */
export class ActiveTurn {
  readonly identity: TurnIdentity;
  readonly launch: Turn["launch"];
  readonly acp: Turn["acp"];
  readonly signals: Turn["signals"];
  readonly log: RunLog;
  readonly deadlineAt: number | null;
  readonly approvals: Approvals;
  readonly #stopped = Promise.withResolvers<ExitReason | null>();
  readonly #deadline = new Countdown(() => this.stop("deadline"));
  readonly #silence = new Countdown(() => this.stop("no_progress"));
  readonly #noProgressMs: number | null;
  #usesTool = false;
  #tools: Turn["tools"];
  #over = false;
  #outputBytes = 0;

  constructor(turn: Turn, log: RunLog, onApprovals: () => void) {
    this.identity = turn.identity;
    this.launch = turn.launch;
    this.acp = turn.acp;
    this.signals = turn.signals;
    this.log = log;
    this.deadlineAt = turn.deadlineInMs === null ? null : Date.now() + turn.deadlineInMs;
    this.#tools = turn.tools;
    this.#deadline.set(turn.deadlineInMs);
    this.#noProgressMs = turn.noProgressMs;
    this.approvals = new Approvals(() => {
      this.#timeSilence();
      onApprovals();
    });
    this.#timeSilence();
  }

  /** Null when it is the runner that must go, and the run has not ended. */
  get stopped(): Promise<ExitReason | null> {
    return this.#stopped.promise;
  }

  get over(): boolean {
    return this.#over;
  }

  /** Where the run's tools are served. Its rights end with the turn. */
  get tools(): Turn["tools"] {
    return this.#over ? null : this.#tools;
  }

  /** Hides the values of the run's secrets. The log does that itself, and `log.mask.json` does it for any JSON. */
  mask(text: string): string {
    return this.log.mask.text(text);
  }

  refreshTools(tools: Turn["tools"]): void {
    this.#tools = tools;
  }

  progressed(): void {
    this.#silence.restart();
  }

  /** Says whether the agent has a tool call in flight. */
  usesTool(inFlight: boolean): void {
    if (inFlight === this.#usesTool) return;
    this.#usesTool = inFlight;
    this.#timeSilence();
  }

  /** Counts output towards the limit for a run. */
  printed(bytes: number): void {
    this.#outputBytes += bytes;
    if (this.#outputBytes > runnerLimits.outputBytesMax) this.stop("output_flood");
  }

  /** The first call decides, and `why` tells the log what the reason alone cannot. */
  stop(reason: ExitReason | null, why?: string): void {
    if (this.#over) return;
    this.#over = true;
    if (why) this.log.note(why);
    this.#deadline.set(null);
    this.#silence.set(null);
    this.approvals.withdrawAll();
    this.#stopped.resolve(reason);
  }

  /** Waiting for a tool or a person is no lack of progress. */
  #timeSilence(): void {
    this.#silence.set(this.#over || this.#usesTool || !this.approvals.empty ? null : this.#noProgressMs);
  }
}
