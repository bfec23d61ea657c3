// What cannot be imported, and so would be left behind by a host's bundler if it were found by its path.
// This is how a checkout gets it. In the package, embed.ts has replaced this module with one that holds it all.
import type { BundleName, Packed } from "./packed.ts";

const loaded = new Map<BundleName, Promise<Packed>>();

/** A script, which stays the same for as long as this process lives. */
export function packed(name: BundleName): Promise<Packed> {
  const loading = loaded.get(name) ?? import("./cache.ts").then(({ cached }) => cached(name));
  loaded.set(name, loading);
  loading.catch(() => loaded.delete(name));
  return loading;
}

/** One of the dashboard's files, or null if there is none of that name. It is made afresh, so a reload shows an edit. */
export async function browserFile(name: string): Promise<string | null> {
  const [{ browserFiles }, { cached }] = await Promise.all([import("./browser-files.ts"), import("./cache.ts")]);
  return browserFiles(() => cached("page")).get(name)?.() ?? null;
}
