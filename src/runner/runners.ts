import type { Launch } from "../drivers/driver.ts";
import type { Agreement, HandoverState } from "../machines/handover/agreement.ts";
import type { Checkpoint, Evidence, Exit, Program, Runner, TurnIdentity } from "../machines/run/runner.ts";
import { ApprovalRequest } from "../machines/run/runner.ts";
import type { Offer } from "../tools/offer.ts";

/** One run's share of a runner's life. */
export interface Turn {
  readonly identity: TurnIdentity;
  /** How to start the agent. A runner whose agent is already up ignores it. It is never written to disk. */
  readonly launch: Launch & { readonly cwd: string };
  /** Null for a plain command. */
  readonly acp: {
    readonly prompt: string;
    readonly permissions: "deny" | "allow_reads" | "allow" | "ask";
    /** A session to load instead of making one. */
    readonly session: string | null;
    /** With no `session`: an earlier run's session to take up, if the agent still has it. */
    readonly continues?: string | undefined;
    /** Sent instead of `prompt` if the agent remembers an earlier run, warm or through `continues`. */
    readonly followUp?: string | undefined;
    /** The agent's own names for a model and a mode. */
    readonly model?: string | undefined;
    readonly mode?: string | undefined;
    /** The run's work mode is `planning`. */
    readonly planning?: boolean | undefined;
    /** Keep the agent and its session if the turn ends well. */
    readonly keepWarm: boolean;
  } | null;
  /** Values to mask in all that the runner writes or tells. They are never written to disk. */
  readonly secrets?: readonly string[] | undefined;
  /** Remarks with which the log begins. */
  readonly notes?: readonly string[] | undefined;
  /** What a woken command finds in the file that `MOORLINE_SIGNALS` names. */
  readonly signals?: readonly unknown[] | undefined;
  /** The transcript is kept beside the log. */
  readonly logPath: string;
  readonly deadlineInMs: number | null;
  readonly noProgressMs: number | null;
  /** How long the runner waits for a node, once warm or unwatched, before it ends its agent and itself. */
  readonly lingerMs: number;
  /** Where the node serves this run's tools just now. The agent sees only the runner's own, stable relay. */
  readonly tools: {
    readonly url: string;
    readonly token: string;
    /** With this the runner answers all but calls itself. A node of the first release sends none. */
    readonly offer?: Offer;
  } | null;
}

/** The next thing worth storing about a run. */
export type Observation =
  | { readonly type: "checkpoint"; readonly checkpoint: Checkpoint }
  | { readonly type: "exited"; readonly exit: Exit; readonly checkpoint: Checkpoint | null }
  /** The request that waits for a person is not the known one. Null means that the known one waits no longer. */
  | { readonly type: "approval"; readonly request: ApprovalRequest | null }
  /** The runner is gone and left no exit record, or was out of reach. It must be examined. */
  | { readonly type: "lost" }
  /** The runner's process is there, and has not answered for longer than the turn's no-progress limit. */
  | { readonly type: "unresponsive" };

/**
 * The last request for approval that the node has stored. With an `answer`, `watch` first gives that to the runner,
 * which takes it once, and a request that has been answered is no news when it goes.
 */
export interface KnownApproval {
  readonly id: string;
  readonly answer: "approved" | "denied" | "expired" | null;
}

/** The runner takes no calls: it is dead, or its socket is gone. Only `examine` and `terminate` tell which. */
export class RunnerGone extends Error {
  override readonly name = "RunnerGone";
}

/** A node's side of its runners. Every method is safe to repeat after a crash at any point inside it. */
export interface Runners {
  /** The build that `spawn` would start. */
  program(): Promise<Program>;
  /**
   * Leaves exactly one runner waiting in `directory`, which may be new or a dead runner's. It starts no agent before
   * `begin`, and exits by itself if that never comes. An error that the disk caused has its `code` and `path`.
   */
  spawn(request: { readonly directory: string; readonly identity: TurnIdentity }, signal: AbortSignal): Promise<Runner>;
  /** Starts the turn, once. A repeat only refreshes `tools`. Throws `RunnerGone`, or the disk's error. */
  begin(runner: Runner, turn: Turn, signal: AbortSignal): Promise<void>;
  /** Waits, without polling, for news of `run`. A checkpoint is news only when its session is not `knownSession`. */
  watch(
    runner: Runner,
    run: string,
    knownSession: string | null,
    signal: AbortSignal,
    approval?: KnownApproval | null,
  ): Promise<Observation>;
  /** Ends the run's processes and the runner, TERM and then KILL, whether or not the runner is alive or answers. */
  terminate(runner: Runner, run: string, signal: AbortSignal): Promise<{ readonly survivors: readonly number[] }>;
  /** Gathers evidence. Changes nothing. */
  examine(runner: Runner, run: string): Promise<Evidence>;
  /** Moves a dead runner's directory out of the way, whole. */
  setAside(runner: Runner): Promise<void>;
  /** Removes a directory for good, with what was set aside from it. Ends an idle runner, and refuses one at work. */
  clear(runner: Runner): Promise<void>;

  /** Has a warm runner record its intent to pass to `to`, with its checkpoint rebound. Throws `RunnerGone`. */
  attach(runner: Runner, from: TurnIdentity, to: TurnIdentity, signal: AbortSignal): Promise<Agreement>;
  /** Has the runner take the new identity. Throws `RunnerGone`. */
  activate(runner: Runner, agreement: Agreement, signal: AbortSignal): Promise<void>;
  /** Has the runner confirm under its new identity, and returns the handover id that it holds. Throws `RunnerGone`. */
  confirm(runner: Runner, agreement: Agreement, signal: AbortSignal): Promise<string>;

  /** Reads a handover's state from the directory. */
  readHandover(runner: Runner): Promise<HandoverState>;
  /** Issues the credential for a dead runner's successor. Leaves the record as it is. */
  bootstrap(runner: Runner): Promise<void>;
  /** Connects to a successor with that credential. Neither this nor `spawn` changes an existing record. */
  authenticate(runner: Runner, signal: AbortSignal): Promise<void>;
}
