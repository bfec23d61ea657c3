import type { Receipt } from "./receipts.ts";
import type { WriteRow } from "./routines/write.ts";
import type { Settings } from "./settings.ts";
import type { Key } from "./statement.ts";

/** What a step read. It is refused unless that is still so. */
export interface Premise extends Key {
  step: number;
  /** The version that was read, or 0 if there was no entity. Left out for an id that cannot have been used. */
  expected: number | undefined;
  /** The transaction that wrote that version, for a row that was only remembered and may have been replaced since. */
  written_by?: string | undefined;
}

export interface ChangedRow extends Premise, Omit<WriteRow, "expected" | "payloads"> {
  payloads?: WriteRow["payloads"];
  /** The node would make the entity's call, so it takes the claim if that is free. */
  take?: true;
  readonly queue: string | undefined;
  readonly turn: number | undefined;
  readonly holds: string | undefined;
  /** What it holds has changed, or it has left a line, so another's turn may have come. */
  readonly frees: true | undefined;
  readonly used: object | undefined;
}

/** What is common to the steps of one commit. */
export interface Head {
  /** The steps were decided without locks, and are all refused unless these are the settings and this is the time. */
  readonly assumed?: { readonly settings: object; readonly now: number };
  /** Waits for each row's lock in turn, as a step under locks would, and stops at the first row that has changed. */
  readonly waits?: true;
  /** Numbers the commit, so that its answer can be found again. */
  readonly writer?: { readonly name: string; readonly serial: number } | undefined;
  readonly taker?: { readonly node: string; readonly ttlMs: number } | undefined;
  /** Added to the notification of new work, so that a node can tell its own. */
  readonly signature?: string | undefined;
  readonly receipts?: readonly (Receipt & { readonly step: number })[] | undefined;
}

/** The head rides on the first row, because taking a large `json` apart twice costs as much as storing it. */
export type CommitRow = (Premise | ChangedRow) & { head?: Head };

export interface Committed {
  /** The steps of which nothing was written. */
  readonly refused: readonly number[];
  readonly taken: readonly (Key & { readonly epoch: number })[] | null;
  /** Given if they are not as assumed. */
  readonly settings: Settings | null;
  readonly notified: boolean;
  readonly xid: string;
  readonly now: number;
}

/** The receipts of some steps, each numbered by its place among them. */
export function receiptsOf(steps: readonly { readonly receipts: readonly Receipt[] }[]): Head["receipts"] {
  const all = steps.flatMap(({ receipts }, step) => receipts.map((receipt) => ({ ...receipt, step })));
  return all.length > 0 ? all : undefined;
}

export function withHead([first, ...rest]: readonly CommitRow[], head: Head): CommitRow[] {
  return first === undefined ? [] : [{ ...first, head }, ...rest];
}
