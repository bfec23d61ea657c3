import { resolve } from "node:path";
import { API, SymbolFlags } from "typescript/sync";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };

const entryPoints = Object.entries(manifest.exports).flatMap(([path, targets]) =>
  typeof targets === "string" ? [] : [{ name: `moorline${path.slice(1)}`, file: resolve(targets["moorline-source"]) }],
);

/** What the compiler sees, so that types count as well as values. */
async function readExports() {
  const api = new API();
  try {
    const program = api.createProgram(
      entryPoints.map(({ file }) => file),
      {},
    );
    const { checker } = program.getProject();
    const found = [];
    for (const entry of entryPoints) {
      const module = checker.getSymbolAtLocation(program.getSourceFile(entry.file)!)!;
      const values = await import(entry.file);
      for (const exported of checker.getExportsOfModule(module)) {
        const symbol = exported.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
        const line = `${entry.name}: ${exported.name in values ? "" : "type "}${exported.name}`;
        found.push({ line, comment: checker.getDocumentationCommentOfSymbol(symbol) });
      }
    }
    return found;
  } finally {
    api.close();
  }
}

const exported = await readExports();

test("the public exports are those on the list, which `npm run exports` rewrites", async () => {
  await expect(
    exported
      .map(({ line }) => `${line}\n`)
      .sort()
      .join(""),
  ).toMatchFileSnapshot("exports.txt");
});

test("every public export has a doc comment", () => {
  expect(exported.filter(({ comment }) => !comment).map(({ line }) => line)).toEqual([]);
});
