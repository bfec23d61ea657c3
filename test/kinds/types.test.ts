import { resolve } from "node:path";
import { API } from "typescript/sync";
import { expect, test } from "vitest";

test("a kind is typed from end to end: each mistake in typed.ts is an error, and nothing else is", () => {
  const files = ["test/kinds/typed.ts", "test/kinds/preview.ts"].map((file) => resolve(file));
  const api = new API();
  try {
    const program = api.createProgram(files, { strict: true, allowImportingTsExtensions: true, noEmit: true });
    expect(files.flatMap((file) => program.getSemanticDiagnostics(file))).toEqual([]);
  } finally {
    api.close();
  }
});
