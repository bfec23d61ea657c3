import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { makeProject, sh, write } from "../../support/git.ts";
import { sourceOf } from "../requests.ts";
import { person, withPlainOperator } from "./operator.ts";
import { workspaceOf } from "./workspace.ts";

withPlainOperator();

test("a file that was copied in keeps the checkout only if it was changed, or its original has gone", async () => {
  const project = makeProject();
  write(project.repository, { ".env": "KEY=1\n" });
  const workspace = await workspaceOf(project, { source: { ...sourceOf(project.repository), copy: [".env"] } });
  const kept = [{ code: "ignored_file", subject: ".env" }];
  expect((await workspace.inspect()).risks).toEqual([]);

  write(workspace.path, { ".env": "KEY=2\n" });
  expect(await workspace.remove()).toMatchObject({ outcome: "kept", risks: kept });
  write(workspace.path, { ".env": "KEY=1\n" });
  rmSync(join(project.repository, ".env"));
  expect(await workspace.remove()).toMatchObject({ outcome: "kept", risks: kept });
  for (const standIn of [`ln -s ${workspace.path}/.env .env`, "mkdir .env"]) {
    await person(project.repository, standIn);
    expect(await workspace.remove()).toMatchObject({ outcome: "kept", risks: kept });
    await person(project.repository, "rm -r .env");
  }
  write(project.repository, { ".env": "KEY=rotated\n" });
  expect((await workspace.remove()).outcome).toBe("removed");
});

test("a checkout with LFS and git-crypt files, and a submodule with LFS files, has no change and goes", async () => {
  const project = makeProject();
  await person(
    project.repository,
    `git lfs install; git clone -q --bare . ../lib.git
     git -c protocol.file.allow=always submodule -q add "file://${project.root}/lib.git" lib
     large() { git lfs track big; echo "$1" > big; git add -A; git commit -qm Large; git push -q origin HEAD; }
     (cd lib; large inner); git-crypt init; echo 'vault filter=git-crypt' > .gitattributes; echo secret > vault; large outer`,
  );
  const workspace = await workspaceOf(project);
  expect(sh(workspace.path, "cat big vault lib/big")).toBe("outer\nsecret\ninner");
  expect(await workspace.diff()).toMatchObject({ patch: "", truncated: false });
  expect(await workspace.remove()).toEqual({ binding: workspace.binding, outcome: "removed" });
});
