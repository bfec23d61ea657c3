import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { exportLimits } from "../../src/limits.ts";
import { collect } from "../../src/providers/git/export/bytes.ts";
import { readExport, writeExport } from "../../src/providers/git/export/container.ts";
import { type Area, type Entry, named, signature } from "../../src/providers/git/export/format.ts";
import { failure } from "../providers/git/workspace.ts";
import { git, sh, write } from "../support/git.ts";
import { rigOf, type Stored, streamOf } from "./rig.ts";
import { filesOf } from "./state.ts";

type Part = readonly [entry: Entry, body?: Buffer];

/** The export with its parts changed, as a sandbox that has been tampered with could send it. */
async function altered({ saved, bytes: before }: Stored, change: (parts: Part[]) => Part[]): Promise<Stored> {
  const parts: Part[] = [];
  for await (const { entry, body } of readExport(streamOf(before))) parts.push([entry, await collect(body)]);
  const bodies = new Map(change(parts).map(([entry, body]) => [entry, body ?? Buffer.alloc(0)]));
  const bodyOf = (entry: Entry) => streamOf(bodies.get(entry) ?? Buffer.alloc(0));
  const bytes = await collect(writeExport(bodies.keys(), bodyOf, exportLimits.bytesMax));
  return { bytes, saved: { ...saved, digest: createHash("sha256").update(bytes).digest("hex") } };
}

const file = (area: Area, path: string, text = "planted\n"): Part => [
  { kind: "file", area, path: named(path), mode: 0o4755, size: text.length, modifiedMs: 0, standing: "changed" },
  Buffer.from(text),
];
const link = (path: string, target: string): Part => [
  { kind: "link", area: "tree", path, target, standing: "changed" },
];
const plus =
  (...more: Part[]) =>
  (parts: Part[]) => [...parts, ...more];
const withManifest = (changes: object) => (parts: Part[]) =>
  parts.map(([entry, body]): Part => [entry.kind === "manifest" ? { ...entry, ...changes } : entry, body]);
const withPack = (pack: Buffer) => (parts: Part[]) =>
  parts.map(([entry, body]): Part => [entry, entry.kind === "pack" ? pack : body]);

async function scene(script = "save c 1; push; echo 2 > d") {
  const rig = rigOf();
  const box = await rig.open();
  box.run(script);
  return { rig, box, stored: await box.save() };
}

test("no export is believed that is cut, changed, out of bounds or short of history", async () => {
  const { rig, box, stored } = await scene();
  const { bytes, saved } = stored;
  const flipped = Buffer.from(bytes);
  flipped.writeUInt8(flipped.readUInt8(bytes.length >> 1) ^ 1, bytes.length >> 1);
  const emptyPack = execFileSync("git", ["pack-objects", "-q", "--stdout"], { cwd: box.path, input: "" });
  const changes = {
    "a path that climbs": plus(file("tree", "../out")),
    "a file below a link": plus(link("l", rig.root), file("tree", "l/out")),
    "a file twice": plus(file("tree", "d")),
    "no directories": (parts: Part[]) => parts.filter(([{ kind }]) => kind !== "directory"),
    "no pack": (parts: Part[]) => parts.filter(([{ kind }]) => kind !== "pack"),
    "a commit that only a pushed branch has": withPack(emptyPack),
    "a floor above the base": withManifest({ floor: saved.head }),
    "a ref that climbs": withManifest({ refs: [{ name: "refs/../config", id: saved.head, target: null }] }),
  };
  const cases: [string, Buffer][] = [
    ["empty", Buffer.alloc(0)],
    ["cut", bytes.subarray(0, -1)],
    ["half", bytes.subarray(0, bytes.length >> 1)],
    ["flipped", flipped],
    ["newer", Buffer.concat([Buffer.from(signature.replace("1", "2")), bytes.subarray(signature.length)])],
    ["a huge entry", Buffer.concat([Buffer.from(signature), gzipSync(Buffer.alloc(1000, 0xff))])],
  ];
  for (const [name, change] of Object.entries(changes)) cases.push([name, (await altered(stored, change)).bytes]);
  for (const [name, bad] of cases)
    await expect(rig.verify(bad, box.baseCommit), name).rejects.toMatchObject(failure("export_damaged"));

  const other = { saved, bytes: (await altered(stored, (parts) => parts.slice(0, -1))).bytes };
  expect((await rig.judge(other)).risks).toEqual([{ code: "unknown", subject: "its export" }]);
  await expect(rig.open(other)).rejects.toMatchObject(failure("export_damaged"));
});

test("an export that claims to have no risks is judged by what it holds", async () => {
  const { rig, stored } = await scene("echo 1 >> a.txt; touch c .env; git init -q n");
  const judged = await rig.judge(await altered(stored, withManifest({ risks: [] })));
  expect(judged.risks?.map(({ code }) => code).sort()).toEqual([
    "dirty",
    "ignored_file",
    "nested_repository",
    "untracked",
  ]);
});

describe("a fetch", () => {
  test("overwrites nothing, and leaves nothing if it fails", async () => {
    const { rig, stored } = await scene();
    write(rig.root, { "taken/mine": "mine" });
    await expect(rig.fetch(stored, join(rig.root, "taken"))).rejects.toThrow("in the way");
    expect(readdirSync(join(rig.root, "taken"))).toEqual(["mine"]);
    await expect(rig.fetch({ ...stored, bytes: stored.bytes.subarray(0, -1) })).rejects.toMatchObject(
      failure("export_damaged"),
    );
    expect(existsSync(join(rig.root, "laptop"))).toBe(false);
  });

  test("writes nothing outside its directory, and no hook or setting", async () => {
    const { rig, stored } = await scene();
    const outside = join(rig.root, "outside");
    mkdirSync(outside);
    const inGit = [
      "config",
      "config.worktree",
      "hooks/post-checkout",
      "info/attributes",
      "commondir",
      "rebase-merge/git-rebase-todo",
      "objects/info/alternates",
    ];
    const roots: [Area, string][] = [
      ["own", ""],
      ["common", ""],
      ["own", "modules/m/"],
      ["own", "modules/m/refs/"],
      ["tree", ".git/"],
      ["tree", ".GIT/"],
      ["tree", ".g\u200cit/"],
      ["tree", "n/.git/"],
    ];
    const planted = plus(
      ...roots.flatMap(([area, root]) => inGit.map((path) => file(area, root + path))),
      link("out", outside),
      file("tree", "out/planted"),
      link("in", ".git"),
      file("tree", "in/hooks/pre-commit"),
      link("last", join(outside, "planted")),
      file("tree", "last"),
      link("o/.git", outside),
      file("tree", "p/.git", `gitdir: ${outside}/planted\n`),
      file("tree", "setuid", "harmless"),
    );
    const { path, notes } = await rig.fetch(await altered(stored, planted));
    expect(readdirSync(outside)).toEqual([]);
    expect(sh(path, "grep -rl planted . || true")).toBe("");
    expect(filesOf(path).setuid).toMatch(/^100755 /);
    expect(notes).toContain('"out/planted" was left out: it cannot be made here, or not safely.');
    sh(rig.root, `git init -q plain; git -C plain remote add origin "${rig.origin}"`);
    expect(readFileSync(join(path, ".git/config"))).toEqual(readFileSync(join(rig.root, "plain/.git/config")));
  });

  test("refuses an index or a commit with a path into the git directory", async () => {
    const { rig, box, stored } = await scene();
    const id = git(box.path, "rev-parse", "HEAD:c");
    const staged: Part = [
      { kind: "staged", path: ".Git/hooks/x", stages: [{ mode: "100755", id, stage: 0, flags: [] }] },
    ];
    const bad = await altered(stored, (parts) => parts.toSpliced(2, 0, staged));
    await expect(rig.fetch(bad)).rejects.toMatchObject(failure("export_damaged"));
    box.run(`git branch bad $(git commit-tree -m Bad $(printf '100644 blob ${id}\\t.git' | git mktree))`);
    const sent = await altered({ ...stored, bytes: (await box.attempt()).bytes }, (parts) => parts);
    await expect(rig.fetch(sent)).rejects.toThrow("git refuses its pack");
  });
});
