import { expect, test } from "vitest";
import { openForge } from "../providers/git/forge.ts";
import { failure } from "../providers/git/workspace.ts";
import { sourceOf } from "../providers/requests.ts";
import { makeProject, sh } from "../support/git.ts";
import { rigOf } from "./rig.ts";

test("a private repository is cloned inside and judged with the request's credential, which reaches no disk", async () => {
  const project = makeProject();
  const credential = { username: "robot", password: "only-for-this-call" };
  const source = sourceOf(`${(await openForge(project.root, credential)).url}/origin.git`);
  await expect(rigOf(project, { source }).open()).rejects.toMatchObject(failure("credential_unavailable"));

  const rig = rigOf(project, { source, credential });
  const first = await rig.open();
  first.run("save c 1");
  const stored = await first.save();
  expect((await rig.judge(stored)).risks).toEqual([{ code: "unpushed_commit", subject: stored.saved.head }]);
  expect((await rig.open(stored)).run("cat c")).toBe("1");
  expect(sh(rig.root, `grep -rl ${credential.password} . || true`)).toBe("");
});
