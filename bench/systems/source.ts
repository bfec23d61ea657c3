// Which checkout's Moorline is measured.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type * as moorline from "../../src/index.ts";

export type Source = typeof moorline;

/** Holds `--baseline`, so that the nodes' processes have it too. */
export const baselineVariable = "BENCH_BASELINE";

export const isMoorline = (system: string): boolean => system === "moorline" || system === "baseline";

export function sourceOf(system: string): Promise<Source> {
  if (system === "moorline") return import("../../src/index.ts");
  return import(pathToFileURL(join(process.env[baselineVariable]!, "src/index.ts")).href);
}
