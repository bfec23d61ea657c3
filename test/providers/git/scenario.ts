import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, test } from "vitest";
import { inspectWorktree } from "../../../src/providers/git/index.ts";
import { makeProject, shAsync } from "../../support/git.ts";

/** What happened, as a script run in the worktree; the codes that follow; and something that a reason must name. */
export type Scenario = readonly [name: string, script: string, codes: readonly string[], named?: string];

const vocabulary = `
  save() { mkdir -p "$(dirname "$1")"; echo "$2" >> "$1"; git add -f -- "$1"; git commit -qm "Write $2"; }
  push() { git push -q origin HEAD; }
  forge() { git clone -q --template= ../origin.git ../forge; (cd ../forge; eval "$1"; git push -q origin main); }
  squash() { push; forge "\${1:-:}; git merge -q --squash origin/work; git commit -qm Squash; \${2:-:}"; unpublish; }
  unpublish() { git -C ../origin.git branch -qD work; }
  own=$(git rev-parse --absolute-git-dir)
`;

/** Runs each scenario in a new worktree on the branch `work`, beside `../repository` and `../origin.git`. */
export function scenarios(table: readonly Scenario[], disposable: readonly string[] = ["node_modules"]): void {
  let root = "";
  beforeAll(() => {
    root = realpathSync(mkdtempSync(join(tmpdir(), "moorline-test-")));
    makeProject(join(root, "template"));
  });
  afterAll(() => rmSync(root, { recursive: true, force: true }));

  test.concurrent.for(table)("%s", async ([name, script, codes, named], { expect }) => {
    const home = join(root, name.replace(/\W+/g, "-"));
    await shAsync(
      root,
      `cp -R template "${home}"; cd "${home}/repository"
       git remote set-url origin "${home}/origin.git"; git worktree add -qb work ../work; cd ../work
       ${vocabulary}${script}`,
    );
    const { safeToRemove, reasons } = await inspectWorktree(join(home, "work"), { disposable });
    expect([...new Set(reasons.map(({ code }) => code))].sort()).toEqual([...codes].sort());
    expect(safeToRemove).toBe(codes.length === 0);
    if (named !== undefined) expect(reasons.map(({ detail }) => detail).join("\n")).toContain(named);
  });
}
