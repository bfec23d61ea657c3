import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { expect, onTestFinished, test } from "vitest";

const root = join(import.meta.dirname, "..");

/** Lints a tree that has these files, each importing one other, and gives those that the rule refuses. */
function refused(rule: string, imports: Record<string, string>): string[] {
  const tree = mkdtempSync(join(tmpdir(), "moorline-layers-"));
  onTestFinished(() => rmSync(tree, { recursive: true }));
  copyFileSync(join(root, ".oxlintrc.json"), join(tree, ".oxlintrc.json"));
  for (const [from, to] of Object.entries(imports)) {
    const path = join(tree, "src", from);
    const specifier = relative(dirname(from), to).replace(/^\w/, "./$&");
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, `import { it } from "${specifier}";\nexport const own: unknown = it;\n`);
  }
  const oxlint = join(root, "node_modules/.bin/oxlint");
  const { stdout } = spawnSync(process.execPath, [oxlint, "--format=json"], { cwd: tree, encoding: "utf8" });
  const { diagnostics } = JSON.parse(stdout) as { diagnostics: { code: string; filename: string }[] };
  const files = diagnostics.filter(({ code }) => code.includes(rule)).map(({ filename }) => relative("src", filename));
  return [...new Set(files)].toSorted();
}

/** A file in each of the first folders for each of the second, named after what it imports. */
function between(folders: readonly string[], others: readonly string[]): Record<string, string> {
  return Object.fromEntries(
    folders.flatMap((folder) => others.map((other) => [`${folder}/${other.replace("/", "-")}.ts`, `${other}/it.ts`])),
  );
}

function expectRefusing(forbidden: Record<string, string>, allowed: Record<string, string>): void {
  expect(refused("no-restricted-imports", { ...forbidden, ...allowed })).toEqual(Object.keys(forbidden).toSorted());
}

test("the engine may import no kind, not even one that is yet to be written", () => {
  const engine = ["machines/core", "sql", "sql/routines", "actors", "kinds/core"];
  expectRefusing(
    { ...between(engine, ["machines/novel", "kinds/novel"]), "kinds/core/list.ts": "kinds/index.ts" },
    { ...between(engine, ["machines/core"]), ...between(["kinds/other", "api"], ["machines/novel", "kinds/novel"]) },
  );
});

test("a layer may import those below it, and none above", () => {
  const layers = [
    ["machines/core", "machines/novel"],
    ["sql"],
    ["actors"],
    ["kinds/core", "kinds/novel"],
    ["api"],
    ["http", "cli", "testing"],
  ];
  const shared = layers.map((folders) => folders.filter((folder) => !folder.endsWith("novel")));
  expectRefusing(
    Object.assign({}, ...layers.map((folders, at) => between(folders, layers.slice(at + 1).flat()))),
    Object.assign({}, ...layers.map((folders, at) => between(folders, shared.slice(0, at).flat()))),
  );
});

test("a cycle is refused", () => {
  const imports = { "api/a.ts": "api/b.ts", "api/b.ts": "api/a.ts", "api/c.ts": "api/a.ts" };
  expect(refused("no-cycle", imports)).toEqual(["api/a.ts", "api/b.ts"]);
});
