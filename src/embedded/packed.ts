/** The runner's program, and the thread that lays charts out. */
export type BundleName = "program" | "chart";

/** One script that needs nothing but Node. */
export interface Packed {
  /** The SHA-256 of the script. */
  readonly digest: string;
  readonly gzipped: Uint8Array;
}
