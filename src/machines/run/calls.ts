import type { DiskFault } from "../../causes.ts";
import type { Nothing } from "../core/chart.ts";
import { DriverFailureReason } from "../lease/failure.ts";
import type { AwaitTurn } from "../limit/demand.ts";
import { Setup } from "../source/protocol.ts";
import { TaskStatus, WorkMode } from "../task/protocol.ts";
import { WorkspaceFailure } from "../workspace/failure.ts";
import { Risk } from "../workspace/storage.ts";
import type { Findings } from "./protocol.ts";
import { Approval, CheckoutPlace, RunContext, Verdict } from "./protocol.ts";
import { Restart } from "./recovery.ts";
import { ApprovalRequest, Checkpoint, Exit, LocalIdentity, Runner } from "./runner.ts";
import type { TroubleReason } from "./sandbox.ts";
import { Sandbox } from "./sandbox.ts";

type AtRunner = { lane: string; runner: Runner | null; sandbox?: Sandbox };
type InSandbox = { lane: string; sandbox: Sandbox; workspace: string };

/** The sandbox could not be used. The call may have been made, and is safe to make again. */
export type Adrift = { adrift: { reason: TroubleReason } };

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
  awaitTurn: AwaitTurn;
  /** Asks a node with the driver whether its runs execute remotely. */
  locate: { params: { lane: string; driver: string }; results: { done: { checkout: typeof CheckoutPlace.Type } } };
  reach: { params: { lane: string; sandbox: Sandbox }; results: Adrift & { done: Nothing } };
  /** With `keep`, this sandbox has the newest state of the workspace, so a checkout that is there stays. */
  checkOut: {
    params: InSandbox & { keep: boolean };
    results: Adrift & {
      done: { path: string; branch: string | null; baseCommit: string; isNew: boolean; notes: readonly string[] };
      failed: { failure: WorkspaceFailure };
    };
  };
  /** Exports the checkout to the store, and reads it back. */
  save: {
    params: InSandbox & { baseCommit: string };
    results: Adrift & {
      done: { head: string; branch: string | null };
      failed: { failure: WorkspaceFailure; risks: readonly Risk[] };
    };
  };
  spawn: {
    params: { lane: string; identity: LocalIdentity; directory: string | null; sandbox?: Sandbox };
    results: Adrift & { done: { runner: Runner; host: string | null }; failed: { fault?: DiskFault | null } };
  };
  /** Starts the set-up command if it has not been, and waits for its end. */
  setUp: {
    params: AtRunner & Site & Setup & { notes: readonly string[] };
    results: Adrift & CannotStart & { exited: { exit: Exit; lastLines: string }; lost: { started: boolean } };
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
    results: Adrift &
      CannotStart & {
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
    results: Adrift & { done: Findings };
  };
  setAside: { params: AtRunner; results: Adrift & { done: Nothing } };
  terminate: { params: AtRunner & { run: string }; results: Adrift & { done: { survivors: readonly number[] } } };
  arbitrate: {
    params: { lane: string; task: string; verdict: Verdict | null; proposed: TaskStatus | null };
    results: { done: { status: TaskStatus | null }; failed: Nothing };
  };
};
