/** One process, as the system describes it. */
export interface ProcessRow {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
  /** Null where the system does not tell. */
  readonly session: number | null;
  /** A number that rises with time, in the system's own unit. */
  readonly startedAt: string;
  /** It has exited, and only waits for its parent to notice. */
  readonly zombie: boolean;
  readonly hasTerminal: boolean;
}

/** How one operating system is asked about its processes. What cannot be read is null, false or left out. */
export interface ProcessTable {
  /** Tells this machine and pid namespace from every other, and stays the same across boots. */
  machine(): string;
  boot(): string;
  row(pid: number): ProcessRow | null;
  rows(): ProcessRow[];
  /** Which of these processes were started with this `NAME=value` in their environment. */
  withVariable(rows: readonly ProcessRow[], entry: string): ProcessRow[];
  /** Which of these the system keeps the environment of from us, even though they may be our own. */
  withHiddenEnvironment(rows: readonly ProcessRow[]): ProcessRow[];
  /** Which of these work in or under this real path. */
  workingIn(rows: readonly ProcessRow[], directory: string): ProcessRow[];
}

/** Whether `path` is known, and is `directory` or lies under it. */
export const isUnder = (directory: string, path: string | null | undefined): boolean =>
  `${path}/`.startsWith(`${directory}/`);
