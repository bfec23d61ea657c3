import type pg from "pg";
import type { Workload } from "../whole/workload.ts";

/** What a node is started with. */
export interface NodeSettings {
  readonly url: string;
  readonly host: string;
  /** Turns on whatever the system needs to notice a dead node. */
  readonly takeover?: boolean;
  readonly keepHistory?: string;
}

/** The driver: it takes a lease's number, and gives the result to record. */
export type Call = (lease: number) => Promise<string>;

/** The host's side: a process that schedules work and does none. */
export interface Host {
  /** Makes a lease that is in use. Gives back what ends its run, and schedules the work, in the host's transaction. */
  begin(lease: number): Promise<(client: pg.PoolClient) => Promise<unknown>>;
  /** Asks for a call at a time. */
  schedule(lease: number, at: Date): Promise<unknown>;
  /** Leaves the database as if this many runs had ended. */
  seed(count: number): Promise<unknown>;
  close(): Promise<unknown>;
}

/** One system under test. */
export interface System {
  /** Migrates, and connects as a host. */
  connect(settings: NodeSettings, pool: pg.Pool): Promise<Host>;
  /** Starts a node, and gives back what stops it. */
  start(settings: NodeSettings, call: Call): Promise<() => Promise<unknown>>;
  /** Has a row while any work, or the system's own bookkeeping of it, is uncommitted. */
  readonly unfinished: string;
  /** Counts the leases whose result is recorded. */
  readonly settled: string;
  /** The part of the leases that it is given to drain, if all would take minutes. */
  readonly share?: number;
  readonly whole?: Workload;
}

/** Each is loaded only when asked for, so that a node's process holds one system. */
export const systems: Record<string, () => Promise<System>> = {
  moorline: async () => (await import("./moorline.ts")).load("moorline"),
  baseline: async () => (await import("./moorline.ts")).load("baseline"),
  "graphile-tuned": async () => (await import("./graphile.ts")).tuned,
  "graphile-plain": async () => (await import("./graphile.ts")).plain,
  "graphile-docs": async () => (await import("./graphile.ts")).documented,
  "pgboss-tuned": async () => (await import("./pgboss.ts")).pgboss,
  dbos: async () => (await import("./dbos.ts")).dbos,
  "dbos-tuned": async () => (await import("./dbos.ts")).tuned,
  floor: async () => (await import("./floor.ts")).floor,
};
