import { createHash, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { orNull } from "../process/errors.ts";
import type { BundleName, Packed } from "./packed.ts";

const root = join(import.meta.dirname, "..", "..");

interface Entry {
  readonly sources: readonly string[];
  readonly fingerprint: string;
  readonly digest: string;
  readonly base64: string;
}

/** Of our own files, and of the lockfile for all others. */
function fingerprintOf(sources: readonly string[]): string {
  const hash = createHash("sha256");
  for (const path of ["package-lock.json", "src/embedded/bundle.ts", ...sources]) {
    hash.update(`${path}\0`).update(orNull(() => readFileSync(join(root, path))) ?? "");
  }
  return hash.digest("hex");
}

/** A checkout's script. It is built again whenever a file that went into it has changed. */
export async function cached(name: BundleName): Promise<Packed> {
  const path = join(root, "node_modules", ".cache", "moorline", `${name}.json`);
  const found = orNull(() => JSON.parse(readFileSync(path, "utf8")) as Entry);
  if (found && found.fingerprint === fingerprintOf(found.sources)) {
    return { digest: found.digest, gzipped: Buffer.from(found.base64, "base64") };
  }
  const { digest, gzipped, sources } = await (await import("./bundle.ts")).bundle(name);
  const entry: Entry = { sources, fingerprint: fingerprintOf(sources), digest, base64: gzipped.toString("base64") };
  const draft = `${path}.${randomUUID()}`;
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(draft, JSON.stringify(entry));
    await rename(draft, path);
  } catch {
    // A checkout that cannot be written builds it at each start.
    await rm(draft, { force: true }).catch(() => {});
  }
  return { digest, gzipped };
}
