import { rmSync, writeFileSync } from "node:fs";
import { orNull } from "../../process/errors.ts";
import type { Turn } from "../runners.ts";
import { paths } from "../state/layout.ts";
import { here } from "./store.ts";

/** Writes a command's signals in the runner's directory, until the runner exits. Returns the variable that names them. */
export function writeSignals(signals: Turn["signals"]): Record<string, string> {
  if (!signals) return {};
  const path = paths.signals(here);
  process.once("exit", () => orNull(() => rmSync(path)));
  writeFileSync(path, JSON.stringify(signals), { mode: 0o600 });
  return { MOORLINE_SIGNALS: path };
}
