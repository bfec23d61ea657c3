import { createHash } from "node:crypto";
import { join, relative } from "node:path";
import { gzipSync } from "node:zlib";
import { type BuildOptions, build, type OutputChunk } from "rolldown";
import type { BundleName, Packed } from "./packed.ts";

const root = join(import.meta.dirname, "..", "..");

const entries: Readonly<Record<BundleName, string>> = {
  program: "src/runner/program/entry.ts",
  chart: "src/dashboard/chart/worker.ts",
  page: "src/dashboard/browser/main.tsx",
};

const forNode = {
  platform: "node",
  transform: { target: "node20.9" },
  // The layout library asks for it only if it is given a worker's URL.
  external: ["web-worker"],
  // Only these are imported for their effect, so another module's unused Schemas can be left out.
  treeshake: { moduleSideEffects: (id) => /\/(node-20|bridge)\.ts$/.test(id) },
  output: { format: "cjs", minify: true, comments: false, dynamicImportInCjs: false },
} satisfies BuildOptions;

const forBrowser = {
  platform: "browser",
  output: { format: "esm", minify: true, comments: false },
} satisfies BuildOptions;

export interface Built extends Packed {
  readonly gzipped: Buffer;
  /** Our files that went into it, from the checkout's root. */
  readonly sources: readonly string[];
  /** The folders of the packages that did. */
  readonly packages: readonly string[];
}

/** Each chunk is a function that runs when it is first required, so a role pays nothing for another's imports. */
function joined(chunks: readonly OutputChunk[]): string {
  const parts = chunks.map(({ fileName, code }) => `"./${fileName}"(exports, require, module) {\n${code}\n},`);
  return `"use strict";
((chunks, loaded) => {
  const load = (name) => {
    if (!Object.hasOwn(chunks, name)) return require(name);
    if (!loaded.has(name)) {
      const module = { exports: {} };
      loaded.set(name, module);
      chunks[name](module.exports, load, module);
    }
    return loaded.get(name).exports;
  };
  Object.assign(exports, load("./entry.js"));
})({\n${parts.join("\n")}\n}, new Map());\n`;
}

/** With one character outside Latin-1, V8 would hold the whole script in two bytes each. */
const inAscii = (text: string): string =>
  text.replace(/[\u0080-\uffff]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Builds a script from the checkout's source. The same source gives the same bytes, wherever it lies. */
export async function bundle(name: BundleName): Promise<Built> {
  const read: string[] = [];
  const { output } = await build({
    cwd: root,
    input: { entry: entries[name] },
    ...(name === "page" ? forBrowser : forNode),
    plugins: [{ name: "sources", moduleParsed: ({ id }) => void read.push(relative(root, id)) }],
    write: false,
  });
  const chunks = output.filter((each) => each.type === "chunk").sort((a, b) => (a.fileName < b.fileName ? -1 : 1));
  const text = name === "page" ? output[0].code : inAscii(joined(chunks));
  const packages = chunks.flatMap(({ moduleIds }) =>
    moduleIds.flatMap((id) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(id)?.[0] ?? []),
  );
  return {
    digest: createHash("sha256").update(text).digest("hex"),
    gzipped: gzipSync(text, { level: 9 }),
    sources: read.filter((path) => path.startsWith("src/")).sort(),
    packages: [...new Set(packages)].sort(),
  };
}
