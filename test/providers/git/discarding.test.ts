import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { commit, git, makeProject, type Project, sh, write } from "../../support/git.ts";
import { failure, reservationOf, workspaceOf } from "./workspace.ts";

afterEach(() => vi.unstubAllEnvs());

/** Checkouts, drafts, git directories and branches of ours. */
const litter = ({ root }: Project) =>
  sh(
    root,
    `cd "${root}"; find data/checkouts data/staging repository/.git/worktrees repository/.git/refs/heads/moorline \\
       -mindepth 1 2>/dev/null || :`,
  );

/** Has the operator's own filter write `src/b.txt`, which it can only once `available` exists. */
function withFilter(project: Project): string {
  const available = join(project.root, "available");
  commit(project.repository, { ".gitattributes": "b.txt filter=store\n" });
  write(project.root, { config: `[filter "store"]\nsmudge = test -e ${available} && cat\nclean = cat\nrequired\n` });
  vi.stubEnv("GIT_CONFIG_GLOBAL", join(project.root, "config"));
  return available;
}

describe("a checkout that fails half-way", () => {
  test("leaves nothing behind, and is made once the filter works", async () => {
    const project = makeProject();
    const available = withFilter(project);
    await expect(workspaceOf(project)).rejects.toMatchObject(failure("filter_failed"));
    expect(litter(project)).toBe("");
    sh(project.root, `touch "${available}"`);
    expect(sh((await workspaceOf(project)).path, "cat src/b.txt")).toBe("two");
  });

  test("is made from the commit that mends it", async () => {
    const project = makeProject();
    withFilter(project);
    await expect(workspaceOf(project)).rejects.toMatchObject(failure("filter_failed"));
    const mended = commit(project.repository, { ".gitattributes": "" });
    expect((await workspaceOf(project)).baseCommit).toBe(mended);
  });

  test.for(['rm -rf "$path"', 'git -C repository worktree remove --force "$path"'])(
    "in a rebuild after %s loses no commit, and leaves no lock",
    async (script) => {
      const project = makeProject();
      const available = withFilter(project);
      sh(project.root, `touch "${available}"`);
      const workspace = await workspaceOf(project);
      const head = commit(workspace.path, { "c.txt": "" });
      sh(project.root, `path="${workspace.path}"; ${script}; rm "${available}"`);
      await expect(workspace.reuse()).rejects.toMatchObject(failure("filter_failed"));
      expect(sh(project.root, "ls data/staging; git -C repository worktree list")).not.toMatch(/locked|^ws_/);
      expect(git(project.repository, "rev-parse", workspace.branch!)).toBe(head);
      sh(project.root, `touch "${available}"`);
      expect((await workspace.reuse()).rebuiltAt).toBeTypeOf("number");
      expect(git(workspace.path, "rev-parse", "HEAD")).toBe(head);
    },
  );
});

const halfMade = `sed -i 's/"ready"/"creating"/' data/records/*; mv "$path" data/staging/
  echo "moorline: being prepared" > "$own/locked"`;

describe.each(["with", "without"])("a discard %s the binding", (how) => {
  test.for([
    ["whole", ":"],
    ["half-made", halfMade],
    ["half-made, with no record", `${halfMade}; rm data/records/*`],
    ["without its record", "rm data/records/*"],
    ["with a damaged record", "for record in data/records/*; do echo '{}' > $record; done"],
    ["without its checkout", 'rm -rf "$path"'],
    ["without its data directory", "rm -rf data"],
    ["without its repository", "rm -rf repository"],
    ["without its repository and record", "rm -rf repository data/records"],
    ["locked by a person and by git", 'echo mine > "$own/locked"; touch "$own/index.lock" "$own/HEAD.lock"'],
  ])("removes a workspace that is %s", async ([, script]) => {
    const project = makeProject();
    const workspace = await workspaceOf(project);
    sh(project.root, `path="${workspace.path}"; own=$(git -C "$path" rev-parse --git-dir); ${script}`);
    const { discard } = how === "with" ? workspace : reservationOf(project);
    const answer = { binding: how === "with" ? workspace.binding : "", outcome: "removed" };
    expect([await discard(), await discard()]).toEqual([answer, answer]);
    expect(litter(project)).toBe("");
  });
});

test.for([
  ["configuration", "echo '[' >> repository/.git/config"],
  ["HEAD", "rm repository/.git/worktrees/*/HEAD"],
  ["objects", "rm -r repository/.git/objects/??"],
])("a discard removes a worktree whose %s git cannot read", async ([, script]) => {
  const project = makeProject();
  const workspace = await workspaceOf(project);
  sh(project.root, script!);
  expect((await workspace.discard()).outcome).toBe("removed");
  expect(sh(project.root, "find data/checkouts data/staging repository/.git/worktrees -mindepth 1")).toBe("");
});

test("a discard of what was never made leaves the files that were in its way, and the branch that it named", async () => {
  const project = makeProject();
  const { path } = await workspaceOf(project);
  sh(project.repository, `git worktree remove "${path}"; git branch theirs; rm -r ../data`);
  write(path, { "notes.md": "mine" });
  const reserved = reservationOf(project, { branch: "theirs" });
  await expect(reserved.create()).rejects.toMatchObject(failure("storage_grant_unavailable"));
  expect(await reserved.discard()).toEqual({ binding: "", outcome: "removed" });
  expect(readFileSync(join(path, "notes.md"), "utf8")).toBe("mine");
  expect(git(project.repository, "branch", "--list", "theirs")).toBe("theirs");
});

test("after a discard of what was never made, a late prepare is refused and the next generation works", async () => {
  const reserved = reservationOf(makeProject());
  await expect(reserved.remove({ expectedHead: "" })).rejects.toMatchObject(failure("binding_mismatch"));
  await reserved.discard();
  await expect(reserved.create()).rejects.toMatchObject(failure("context_changed"));
  expect(await reserved.create({ generation: 2 })).not.toHaveProperty("rebuiltAt");
});
