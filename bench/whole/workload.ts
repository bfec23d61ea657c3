// What a system provides for the workload of whole runs.

/** A run's result. */
export const output: string = "r".repeat(400);

export interface WholeSettings {
  readonly url: string;
  /** Moorline only: this process sends commands, and another does the work. */
  readonly isClient?: boolean;
  /** Moorline only: every run holds the same workspace. */
  readonly sharesWorkspace?: boolean;
  /** Moorline only: there are limits on runs and leases, which are never reached. */
  readonly isLimited?: boolean;
}

/** Starts run `n`, learns that it has its sandbox, and commits its result. Gives the key by which `destroyed` finds it. */
export type Run = (n: number) => Promise<string>;

export interface Workload {
  /** Migrates, and starts host and worker in this process. The driver's `destroy` calls `onDestroy`, and does no more. */
  open(settings: WholeSettings, onDestroy: (n: number) => void): Promise<Run>;
  /** Has a row once the destruction of the sandbox with key `$1` is committed. */
  readonly destroyed: string;
  /** Has a row while any run, or the system's own bookkeeping of it, is uncommitted. */
  readonly unfinished: string;
  /** One row of counts, each of which must be the number of runs. `$1` is the output. */
  readonly endState: string;
}
