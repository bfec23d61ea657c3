/** The runner's program, the thread that lays charts out, and the dashboard's page. */
export type BundleName = "program" | "chart" | "page";

/** One script that needs nothing but Node, or a browser. */
export interface Packed {
  /** The SHA-256 of the script. */
  readonly digest: string;
  readonly gzipped: Uint8Array;
}
