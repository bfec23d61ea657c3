import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { orNull } from "../../src/process/errors.ts";

/** A directory that may be in use, byte for byte. A socket, or a file that goes as it is read, is empty. */
export function filesIn(directory: string): Record<string, string> {
  const read = (name: string) => orNull(() => readFileSync(join(directory, name), "latin1")) ?? "";
  return Object.fromEntries(
    readdirSync(directory, { withFileTypes: true }).map((entry) => [
      entry.name,
      entry.isFile() ? read(entry.name) : "",
    ]),
  );
}
