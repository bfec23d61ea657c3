import type { DiskFault } from "../../causes.ts";
import type { Nothing } from "../core/chart.ts";
import { DriverFailureReason } from "../lease/failure.ts";
import { Setup } from "../source/protocol.ts";
import { TaskStatus, WorkMode } from "../task/protocol.ts";
import type { Findings } from "./protocol.ts";
import { Approval, RunContext, Verdict } from "./protocol.ts";
import { Restart } from "./recovery.ts";
import type { Exit } from "./runner.ts";
import { ApprovalRequest, Checkpoint, LocalIdentity, Runner } from "./runner.ts";

type AtRunner = { lane: string; runner: Runner | null };

/** Where a command is to execute. */
export type Site = {
  identity: LocalIdentity;
  resource: { driver: string; ref: string; generation: number };
  cwd: string | null;
};

type CannotStart = {
  /** The driver cannot launch it just now. */
  unreachable: { reason: DriverFailureReason };
  failed: { reason: string; detail: string; permanent: boolean };
};

export type RunCalls = {
  findLeases: {
    params: { lane: string; keys: readonly (string | null)[] };
    results: { done: { found: readonly (string | null)[] } };
  };
  spawn: {
    params: { lane: string; identity: LocalIdentity; directory: string | null };
    results: { done: { runner: Runner; host: string }; failed: { fault?: DiskFault | null } };
  };
  /** Starts the set-up command if it has not been, and waits for its end. */
  setUp: {
    params: AtRunner & Site & Setup & { notes: readonly string[] };
    results: CannotStart & { exited: { exit: Exit; lastLines: string }; lost: { started: boolean } };
  };
  /** Starts the turn if it has not been, and waits for news of it. */
  watch: {
    params: AtRunner &
      Site & {
        session: string | null;
        notes?: readonly string[] | undefined;
        deadlineAt: number | null;
        noProgressMs: number | null;
        warmMs: number | null;
        keepWarm: boolean;
        wake: RunContext["wake"];
        stateLost: boolean;
        checkoutRebuilt?: boolean;
        continues?: string | undefined;
        approval?: Pick<typeof Approval.Type, "id" | "answer"> | undefined;
      };
    results: CannotStart & {
      checkpoint: Pick<Checkpoint, "session" | "lostSession" | "mayNotAsk">;
      asked: Pick<ApprovalRequest, "id" | "title" | "tool">;
      /** Its agent no longer waits for the answer. */
      withdrawn: Nothing;
      exited: { exit: Exit; checkpoint: Checkpoint | null };
      lost: Nothing;
      unresponsive: Nothing;
    };
  };
  examine: {
    params: AtRunner & { task: string; agent: string; mode: WorkMode | null; restart: Restart };
    results: { done: Findings };
  };
  setAside: { params: AtRunner; results: { done: Nothing } };
  terminate: { params: AtRunner & { run: string }; results: { done: { survivors: readonly number[] } } };
  arbitrate: {
    params: { lane: string; task: string; verdict: Verdict | null; proposed: TaskStatus | null };
    results: { done: { status: TaskStatus | null }; failed: Nothing };
  };
};
