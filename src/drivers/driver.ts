import type { DriverFailureReason } from "../machines/lease/failure.ts";

/** What every call about one lease carries. */
export interface DriverCall {
  readonly tenant: string;
  /** The lease's id: unique in its tenant, and safe in a file or container name. */
  readonly lease: string;
  /** The same for every repeat of one operation. */
  readonly operationId: string;
  /** Rises each time the resource passes to another run. Refuse a call from an earlier generation. */
  readonly generation: number;
  /** Epoch milliseconds on this machine's clock. Refuse a call that arrives later. */
  readonly deadline: number;
  readonly run: string | null;
  readonly agent: string | null;
  /** Aborted at the deadline, and when the node loses its claim or shuts down. */
  readonly signal: AbortSignal;
}

/** A request for a new resource. */
export interface AcquireCall extends DriverCall {
  /** Put these on the resource as it is made: after a lost reply they are the only way to find it. */
  readonly labels: Readonly<Record<string, string>>;
  /** The run's settings for this driver, as the host gave them. */
  readonly spec: Readonly<Record<string, unknown>>;
  /** The run's checkout, when it has one on this machine. */
  readonly workspacePath: string | null;
}

/** A request about a resource that exists, or did. */
export interface ResourceCall extends DriverCall {
  /** What `acquire` returned, or what the host registered. */
  readonly ref: string;
}

/** A resource as `list` reports it. */
export interface ListedResource {
  readonly ref: string;
  readonly labels: Readonly<Record<string, string>>;
  /** Epoch milliseconds. */
  readonly createdAt: number;
}

/** A process to start. */
export interface Launch {
  readonly command: readonly string[];
  /** Added to the small environment that every agent gets. May hold secrets: never store or log it. */
  readonly env: Readonly<Record<string, string>>;
  /** The run's checkout, or null to let the driver choose. */
  readonly cwd: string | null;
}

/** A process inside a resource. Its streams carry any bytes, unchanged and in order, and closing `stdin` ends its input. */
export interface Execution {
  readonly stdin: WritableStream<Uint8Array>;
  readonly stdout: ReadableStream<Uint8Array>;
  readonly stderr: ReadableStream<Uint8Array>;
  /** Rejects if the connection is lost, which says nothing about the process. */
  readonly exited: Promise<number>;
}

/**
 * Makes and ends one kind of compute resource. Any call may be repeated, so each must be safe to make twice.
 * Answer `gone` only after a look-up by id. Throw a `DriverError` to say why a call failed; any other error counts
 * as an unknown outcome, and its text is never stored.
 */
export interface Driver {
  readonly name: string;
  /** True when a resource can be reached only from the machine that acquired it. */
  readonly local?: boolean;
  /** A local driver that ignores `workspacePath` says false, and then runs with a checkout can draw on its pools. */
  readonly usesWorkspacePath?: boolean;
  acquire(call: AcquireCall): Promise<{ readonly ref: string }>;
  /** Looks without waking or changing anything. */
  inspect(call: ResourceCall): Promise<"running" | "stopped" | "in_transition" | "gone">;
  /** Ends the resource's processes and keeps its files. */
  stop(call: ResourceCall): Promise<"stopped" | "gone">;
  /** Makes sure that the resource is running, starting it if it is stopped. */
  resume(call: ResourceCall): Promise<"running" | "gone">;
  destroy(call: ResourceCall): Promise<"destroyed" | "gone">;
  /** Every resource, running or stopped, that has all of these labels. The answer may lag. */
  list(query: {
    readonly labels: Readonly<Record<string, string>>;
    readonly signal: AbortSignal;
  }): Promise<readonly ListedResource[]>;
  /** For managed runs: the process on this machine that executes `launch` inside the resource. */
  launch?(call: ResourceCall & { readonly launch: Launch }): Promise<Launch & { readonly cwd: string }>;
  /**
   * Starts a process in the running resource, in a directory that outlasts `stop`. The deadline bounds only its start.
   * Aborting the signal drops the connection, and need not end the process.
   */
  exec?(call: ResourceCall & { readonly command: readonly string[] }): Promise<Execution>;
  /** Resolves once no request is on its way that would do harm if the process exited. Closing waits for it. */
  whenIdle?(): Promise<void>;
}

/** How a driver says why a call failed. Only the reason is stored and shown. */
export class DriverError extends Error {
  override readonly name = "DriverError";
  readonly reason: DriverFailureReason;

  constructor(reason: DriverFailureReason, message: string = reason, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}

/** The labels that Moorline puts on what it acquires. What is made for a pool has `pool` in the place of `tenant`. */
export const labelKeys = {
  database: "moorline.database",
  tenant: "moorline.tenant",
  lease: "moorline.lease",
  pool: "moorline.pool",
} as const;
