import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { isBuiltin } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { packed } from "../../src/embedded/contents.ts";
import { version } from "../../src/http/version.ts";
import { installBeside } from "../../src/runner/client/index.ts";
import type { Exec } from "../../src/sandbox/index.ts";
import { ended, openSite, spawn, start } from "./site.ts";

function scratch(): string {
  const path = fs.mkdtempSync(join(tmpdir(), "moorline-program-"));
  onTestFinished(() => fs.rmSync(path, { recursive: true }));
  return path;
}

/** Shows `look` all that is written to the process. It may throw, to lose the connection there. */
const tapped =
  (exec: Exec, look: (bytes: Uint8Array, pass: (bytes: Uint8Array) => Promise<void>) => Promise<void>): Exec =>
  async (...call) => {
    const execution = await exec(...call);
    const writer = execution.stdin.getWriter();
    const write = (bytes: Uint8Array) => look(bytes, (each) => writer.write(each));
    return { ...execution, stdin: new WritableStream({ write, close: () => writer.close() }) };
  };

test("the program needs nothing but Node, and has the package's version", async () => {
  const text = String(gunzipSync((await packed("program")).gzipped));
  const required = [...text.matchAll(/\brequire\(["`]([^."`][^"`]*)["`]\)/g)].map(([, name = ""]) => name);
  expect(required).toContain("node:fs");
  expect(required.filter((name) => !isBuiltin(name))).toEqual([]);
  expect(version).toBe(manifest.version);
});

test("it is sent only when the sandbox lacks it whole, and a send that is cut leaves nothing", async () => {
  const { box, exec, node } = await openSite();
  const { digest, gzipped } = await packed("program");
  const folder = join(box.home, ".moorline", "programs");
  const cutShort = tapped(exec, async (bytes, pass) => {
    await pass(bytes.subarray(0, 1000));
    throw new Error("lost");
  });
  await expect(node({}, cutShort)(spawn)).rejects.toMatchObject({ reason: "unreachable" });
  expect(fs.existsSync(folder)).toBe(false);

  let sends = 0;
  const counting = tapped(exec, (bytes, pass) => {
    if (bytes === gzipped) sends++;
    return pass(bytes);
  });
  const runners = await Promise.all([1, 2, 3].map(() => node({}, counting)(spawn)));
  expect(new Set(runners.map(({ process }) => process.pid)).size).toBe(1);
  sends = 0;
  await node({}, counting)(spawn);
  expect(sends).toBe(0);

  fs.appendFileSync(join(folder, `${digest}.cjs`), "process.exit(1)");
  const last = node({}, counting);
  expect((await last(async (sandbox) => ended(sandbox, await start(sandbox, "true")))).code).toBe(0);
  await last.close();
  expect(sends).toBe(1);
  expect(fs.readdirSync(folder)).toEqual([`${digest}.cjs`]);
  expect(fs.readFileSync(join(folder, `${digest}.cjs`)).equals(gunzipSync(gzipped))).toBe(true);
});

test.for(["no shell", "no Node", "Node 18.20.0", "Node 20.8.1"])("an image with %s is refused", async (image) => {
  const bin = scratch();
  if (image !== "no shell") fs.symlinkSync("/bin/sh", join(bin, "sh"));
  if (image.startsWith("Node")) {
    const pose = `Object.defineProperty(process.versions, "node", { value: "${image.slice(5)}" })`;
    fs.writeFileSync(join(bin, "pose.cjs"), pose);
    fs.writeFileSync(join(bin, "node"), `#!/bin/sh\nexec ${process.execPath} -r ${bin}/pose.cjs "$@"`, { mode: 0o755 });
  }
  const { box, use } = await openSite({ env: { PATH: bin } });
  await expect(use(spawn)).rejects.toMatchObject({ name: "SandboxError", reason: "node_missing" });
  expect(fs.readdirSync(box.home)).toEqual([]);
});

test("what a profile prints first, and a package.json in the starting directory, do no harm", async () => {
  const { box, exec, node } = await openSite();
  fs.writeFileSync(join(box.home, "package.json"), '{ "type": "module" }');
  const banner = ["sh", "-c", 'printf "Welcome\\nto the image"; echo warning >&2; exec "$@"', "-"];
  const use = node({}, (address, command, signal) => exec(address, [...banner, ...command], signal));
  expect((await use(async (sandbox) => ended(sandbox, await start(sandbox, "true")))).code).toBe(0);
});

test("another build's program is removed once it has long been unused", async () => {
  const folder = join(scratch(), "programs");
  const [old, recent] = ["a", "b"].map((letter) => `${letter.repeat(64)}.cjs`) as [string, string];
  fs.mkdirSync(folder);
  for (const name of [old, recent, "notes"]) fs.writeFileSync(join(folder, name), "");
  for (const name of [old, "notes"]) fs.utimesSync(join(folder, name), 0, 0);
  await installBeside(join(folder, "..", "runners", "one"));
  expect(fs.readdirSync(folder).sort()).toEqual([recent, `${(await packed("program")).digest}.cjs`, "notes"].sort());
});

test("a checkout builds it once, to the same bytes anywhere, and again when its source changes", async () => {
  const [root, copy] = [join(import.meta.dirname, "..", ".."), scratch()];
  for (const name of ["src", "package.json", "package-lock.json", "tsconfig.json"]) {
    fs.cpSync(join(root, name), join(copy, name), { recursive: true });
  }
  fs.mkdirSync(join(copy, "node_modules"));
  for (const name of fs.readdirSync(join(root, "node_modules")).filter((each) => !each.startsWith("."))) {
    fs.symlinkSync(join(root, "node_modules", name), join(copy, "node_modules", name));
  }
  const script = 'import { packed } from "./src/embedded/contents.ts"; console.log((await packed("program")).digest)';
  const digest = () => String(execFileSync(process.execPath, ["--input-type=module", "-e", script], { cwd: copy }));
  const builtAt = () => fs.statSync(join(copy, "node_modules/.cache/moorline/program.json")).mtimeMs;

  const [first, at] = [digest(), builtAt()];
  expect(first.trim()).toBe((await packed("program")).digest);
  expect([digest(), builtAt()]).toEqual([first, at]);
  const limits = join(copy, "src", "limits.ts");
  fs.writeFileSync(limits, fs.readFileSync(limits, "utf8").replace("runsKeptMax: ", "runsKeptMax: 1"));
  expect(digest()).not.toBe(first);
});
