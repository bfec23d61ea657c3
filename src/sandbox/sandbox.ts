import type { DiskFault } from "../causes.ts";
import type { Execution } from "../drivers/driver.ts";
import type { Runners } from "../runner/runners.ts";
import type { Checkouts } from "./checkouts/checkouts.ts";
import type { Output } from "./output.ts";

/** Which sandbox: all that a driver needs to find it. */
export interface Address {
  readonly tenant: string;
  readonly lease: string;
  readonly driver: string;
  readonly ref: string;
  readonly generation: number;
}

/**
 * An actor's claim. A sandbox obeys only the highest epoch that it has seen from each holder, such as `run/ID`, and only
 * the highest generation of its lease.
 */
export interface Fence {
  readonly holder: string;
  readonly epoch: number;
}

/** A driver's `exec`. The signal is the connection's, which outlasts the call that first needed it. */
export type Exec = (address: Address, command: readonly string[], signal: AbortSignal) => Promise<Execution>;

/** Where a runner in the sandbox finds its run's tools. The token opens nothing outside the sandbox. */
export interface ServedTools {
  readonly url: string;
  readonly token: string;
  /** Takes no more requests: the runner holds them for the next address. It does not wait for those in flight. */
  close(): Promise<void>;
}

/** A sandbox, for the length of one `use`. Its paths mean something only inside it. */
export interface Sandbox {
  /** The directory in which the driver starts processes, and which outlasts a stop. */
  readonly home: string;
  /** An agent gets the sandbox's own environment, under that of its turn. */
  readonly runners: Runners;
  readonly output: Output;
  readonly checkouts: Checkouts;
  /**
   * Passes requests to `handle` until `close`, or the end of the `use`. One that has been taken is answered even after
   * that, since a verdict ends the very call that serves it. A request is a POST with no credential, and is untrusted.
   */
  serveTools(handle: (request: Request) => Promise<Response>): Promise<ServedTools>;
}

/** A node's connections to sandboxes. */
export interface Sandboxes {
  /** Connects if need be, and never retries. Throws a `SandboxError`, the signal's reason, or what `work` throws. */
  use<A>(address: Address, fence: Fence, signal: AbortSignal, work: (sandbox: Sandbox) => Promise<A>): Promise<A>;
  /** Drops every connection. Runners work on. */
  close(): Promise<void>;
}

type SandboxFailure = "unreachable" | "node_missing" | "garbage" | "superseded" | DiskFault;

const messages: Readonly<Record<SandboxFailure, string>> = {
  unreachable: "The sandbox could not be reached, which says nothing about what runs in it.",
  node_missing: "The sandbox's image needs sh, and Node 20.9 or newer on its PATH.",
  garbage: "The sandbox sent something other than what was asked for, or too much.",
  superseded: "The sandbox has heard from a newer claim.",
  disk_full: "The sandbox's disk is full.",
  read_only: "The sandbox's starting directory cannot be written.",
};

/** Why a sandbox could not be used. The message is ours and may be stored. What `exec` threw is the `cause`. */
export class SandboxError extends Error {
  override readonly name = "SandboxError";
  readonly reason: SandboxFailure;

  constructor(reason: SandboxFailure, options?: ErrorOptions) {
    super(messages[reason], options);
    this.reason = reason;
  }
}

/** The porter was reached, and the call threw there, as it might have on a node. */
export class CallFailed extends Error {
  override readonly name = "CallFailed";
  /** The start of the error's message. It is the sandbox's text: never store it. */
  readonly said: string;

  constructor(method: string, said: string) {
    super(`The call ${method} failed in the sandbox.`);
    this.said = said;
  }
}
