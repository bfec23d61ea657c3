import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { temporaryDirectory, write } from "../support/git.ts";
import { buildRelease } from "./release.ts";

const root = join(import.meta.dirname, "..", "..");
const kinds = ["Task", "Run", "Monitor", "Handover", "Source", "Workspace", "Lease", "Sweep", "Errand"];

test("every event that the release can leave in an outbox is one that today's machine takes", async () => {
  const [release, directory] = [await buildRelease(), temporaryDirectory()];
  const eventOf = (build: string, kind: string) =>
    `import(${JSON.stringify(join(build, "machines", kind.toLowerCase(), "protocol.js"))}).${kind}Event`;
  const claims = kinds.map(
    (kind) => `(released: ${eventOf(release, kind)}): ${eventOf(join(root, "src"), kind)} => released;`,
  );
  const compilerOptions = { rootDir: "/", noEmit: true, typeRoots: [join(root, "node_modules", "@types")] };
  write(directory, {
    "claims.mts": claims.join("\n"),
    "tsconfig.json": JSON.stringify({ extends: join(root, "tsconfig.json"), compilerOptions, include: ["claims.mts"] }),
  });
  const { status, stdout } = spawnSync("tsc", ["-p", directory], { encoding: "utf8" });
  expect({ status, stdout }).toEqual({ status: 0, stdout: "" });
});
