// What cannot be imported, and so would be left behind by a host's bundler if it were found by its path.
// This is how a checkout gets it. In the package, embed.ts has replaced this module with one that holds it all.
import { readdir, readFile } from "node:fs/promises";
import nodeModule from "node:module";
import { join } from "node:path";
import type { BundleName, Packed } from "./packed.ts";

const loaded = new Map<BundleName, Promise<Packed>>();

/** A script, which stays the same for as long as this process lives. */
export function packed(name: BundleName): Promise<Packed> {
  const loading = loaded.get(name) ?? import("./cache.ts").then(({ cached }) => cached(name));
  loaded.set(name, loading);
  loading.catch(() => loaded.delete(name));
  return loading;
}

/** By which the browser's modules import one another. */
export const browserExtension: string = ".ts";

/** One of the dashboard's files, as a browser takes it, or null if there is none of that name. */
export async function browserFile(name: string): Promise<string | null> {
  const folder = join(import.meta.dirname, "..", "..", "src", "dashboard", "browser");
  if (!(await readdir(folder)).includes(name)) return null;
  const source = await readFile(join(folder, name), "utf8");
  return name.endsWith(".ts") ? nodeModule.stripTypeScriptTypes(source) : source;
}
