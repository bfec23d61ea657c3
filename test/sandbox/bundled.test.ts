import { execFile } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";
import { afterAll, beforeAll, expect, test } from "vitest";
import { packed } from "../../src/embedded/contents.ts";
import { endProcesses } from "../../src/process/end.ts";
import { exampleAgent } from "../runner/rig.ts";
import { freshDatabase } from "../support/database.ts";

const root = join(import.meta.dirname, "..", "..");
const scratch = mkdtempSync(join(tmpdir(), "moorline-bundled-"));
const run = promisify(execFile);
const hosts = { cjs: join(scratch, "host.cjs"), esm: join(scratch, "host.mjs") };
let notices = "";
let bridged = "";

beforeAll(async () => {
  const copy = join(scratch, "package");
  mkdirSync(copy);
  for (const name of ["src", "scripts", "package.json", "tsconfig.json"]) {
    cpSync(join(root, name), join(copy, name), { recursive: true });
  }
  symlinkSync(join(root, "node_modules"), join(copy, "node_modules"));
  cpSync(join(import.meta.dirname, "bundled-host.js"), join(copy, "host.js"));
  const PATH = [join(root, "node_modules", ".bin"), dirname(process.execPath), process.env.PATH].join(delimiter);
  const options = { cwd: copy, env: { ...process.env, PATH } };
  await run("scripts/build", ["--noCheck"], options);
  notices = readFileSync(join(copy, "dist", "embedded", "NOTICES.txt"), "utf8");
  bridged = (await run("sh", ["-c", "echo nonsense | node dist/runner/program/bridge.js"], options)).stdout;

  const common = { entryPoints: [join(copy, "host.js")], bundle: true, platform: "node" as const };
  // What esbuild needs for any CommonJS dependency in an ES module.
  const js =
    'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);';
  const results = [
    await build({ ...common, format: "cjs", outfile: hosts.cjs, minify: true }),
    await build({ ...common, format: "esm", outfile: hosts.esm, banner: { js } }),
  ];
  expect(results.flatMap(({ warnings }) => warnings)).toEqual([]);
  rmSync(copy, { recursive: true });
});

afterAll(async () => {
  await endProcesses({ directory: scratch }, { graceMs: 0 });
  rmSync(scratch, { recursive: true, force: true });
});

test.for(["cjs", "esm"] as const)(
  "a host that is one %s file starts runners and serves the dashboard",
  async (form) => {
    const dataDir = join(scratch, form);
    const args = [hosts[form], await freshDatabase(), dataDir, ...exampleAgent];
    const { status, log, files } = JSON.parse((await run(process.execPath, args, { cwd: scratch })).stdout);
    expect([status, log]).toEqual(["succeeded", "hello\n"]);
    expect(readdirSync(join(dataDir, "programs"))).toEqual([`${(await packed("program")).digest}.cjs`]);
    expect(files).toMatchObject({
      "assets/main.js": expect.stringContaining("Needs attention"),
      "charts/errand.svg": expect.stringContaining("<svg"),
    });
    expect(Object.values(files)).not.toContain("");
  },
);

test("the package carries the licences of what it embeds", () => {
  expect(notices).toMatch(/^elkjs .*EPL[^]*Eclipse Public License/m);
  expect(notices).toMatch(/^preact .*MIT/m);
  expect(notices).toMatch(/^@agentclientprotocol\/sdk .*[^]*Apache License/m);
});

test("the bridge is still where a runner of the first release looks for it", () => {
  expect(JSON.parse(bridged)).toMatchObject({ error: { code: -32700 } });
});
