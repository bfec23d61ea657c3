import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { extname, join } from "node:path";
import type { Program } from "../../machines/run/runner.ts";

/** `.ts` when run from source, `.js` when built. */
const extension = extname(import.meta.filename);
const root = join(import.meta.dirname, "..", "..");

/** From source, a runner that finds its modules already stripped of types need not load the stripper. */
export const compileCache: Readonly<Record<string, string>> =
  extension === ".ts" ? { NODE_COMPILE_CACHE: join(root, "..", "node_modules", ".cache", "moorline") } : {};

/** The path of one of the programs in `runner/program`. */
export function entryPoint(name: "main" | "bridge" | "orphans"): string {
  return join(root, "runner", "program", name + extension);
}

/** The runner as it is on disk now, which after an upgrade in place is not the one that is running. */
export function installedProgram(): Program {
  const hash = createHash("sha256");
  for (const folder of ["runner/program", "runner/state", "runner/transcript", "process"]) {
    const names = readdirSync(join(root, folder), { recursive: true, encoding: "utf8" });
    for (const name of names.filter((each) => each.endsWith(extension)).sort()) {
      hash.update(`${folder}/${name}\0`).update(readFileSync(join(root, folder, name)));
    }
  }
  const { version } = JSON.parse(readFileSync(join(root, "..", "package.json"), "utf8")) as { version: string };
  return { version, digest: hash.digest("hex") };
}
