import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import type { Packed } from "./packed.ts";

const folder = join(import.meta.dirname, "..", "..", "src", "dashboard", "browser");
const read = (...path: string[]) => readFile(join(folder, ...path), "utf8");

/** Every style sheet, in the order of their names. */
async function styles(): Promise<string> {
  const names = (await readdir(join(folder, "styles"))).filter((name) => name.endsWith(".css")).sort();
  return (await Promise.all(names.map((name) => read("styles", name)))).join("\n");
}

/** The dashboard's files by name, each with the means to make it from a checkout. */
export function browserFiles(script: () => Promise<Packed>): ReadonlyMap<string, () => Promise<string>> {
  return new Map([
    ["main.js", async () => String(gunzipSync((await script()).gzipped))],
    ["main.css", styles],
    ["icon.svg", () => read("icon.svg")],
  ]);
}
