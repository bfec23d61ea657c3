import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { rigOf } from "./rig.ts";
import { stateOf } from "./state.ts";

test.for<[name: string, script: string, code: string, subject: string]>([
  ["a device", "mknod null c 1 3", "local_data", "null"],
  ["a worktree outside the checkout", "git worktree add -q --detach $root/outside", "nested_repository", "outside"],
  [
    "a commit that has lost an object",
    "save c 1; rm $common/objects/$(git rev-parse HEAD:c | sed 's|..|&/|')",
    "unknown",
    "repository",
  ],
  [
    "an LFS object that is stored elsewhere",
    "git config lfs.storage $root/lfs; save c 'oid sha256:1'",
    "local_data",
    "lfs.storage",
  ],
  ["a checkout that is no longer a worktree", "rm .git; git init -q", "missing", "workspaces"],
])("%s fails the export, and is named", async ([, script, code, subject]) => {
  const box = await rigOf().open();
  box.run(script);
  const risks = [{ code, subject: expect.stringContaining(subject) }];
  expect((await box.attempt()).saving).toEqual({ outcome: "unsavable", risks });
});

test("a checkout past the size fails the export, which names its bulk and sends no more than the limit", async () => {
  const box = await rigOf().open();
  box.run("echo 1 > small; mkdir dist; head -c 900000 /dev/urandom > dist/model");
  const { saving, bytes } = await box.attempt({ bytesMax: 200_000 });
  expect(saving).toMatchObject({ outcome: "too_large" });
  expect("risks" in saving && saving.risks[0]).toEqual({ code: "local_data", subject: "dist/" });
  expect(bytes.length).toBeLessThanOrEqual(200_000);
});

test("a checkout is saved when its disk, which is also the temporary directory's, is full", async () => {
  const rig = rigOf();
  const home = join(rig.root, "disk");
  mkdirSync(home);
  execFileSync("mount", ["-t", "tmpfs", "-o", "size=2m", "tmpfs", home]);
  onTestFinished(() => void execFileSync("umount", [home]));
  const box = await rig.open(null, { home });
  box.run("save c 1; echo 2 >> c; git add c; echo 3 > d; mkdir node_modules; ! cat /dev/urandom > node_modules/fill");
  const before = stateOf(box.path);

  vi.stubEnv("TMPDIR", home);
  const { saving, bytes } = await box.attempt().finally(() => vi.unstubAllEnvs());
  expect(saving).toEqual({ outcome: "written" });
  expect(bytes.length).toBeLessThan(50_000);
  const saved = await rig.verify(bytes, box.baseCommit);
  expect(stateOf((await rig.open({ saved, bytes })).path)).toEqual(before);
});
