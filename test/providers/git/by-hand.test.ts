import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, test, vi } from "vitest";
import { write } from "../../support/git.ts";
import { sourceOf } from "../requests.ts";
import { byHand, type Kind, making, pairwise, remoteOf } from "./kinds.ts";
import { person } from "./operator.ts";
import { workspaceOf } from "./workspace.ts";

let home = "";

beforeAll(async () => {
  home = realpathSync(mkdtempSync(join(tmpdir(), "moorline-test-")));
  const plain = '[user]\nname = Test\nemail = test@example.com\n[protocol "file"]\nallow = always\n';
  write(home, { gitconfig: plain });
  vi.stubEnv("GIT_CONFIG_GLOBAL", join(home, "gitconfig"));
  vi.stubEnv("GIT_CONFIG_NOSYSTEM", "1");
  await person(
    home,
    `git lfs install; git init -q libraries/work; cd libraries/work
     echo library > e.txt; git add -A; git commit -qm One; git clone -q --bare . ../one.git
     git remote add origin $PWD/../nested.git; git submodule -q add ../one.git deep; git commit -qm Nested
     git clone -q --bare . ../nested.git`,
  );
});

afterAll(() => {
  vi.unstubAllEnvs();
  rmSync(home, { recursive: true, force: true });
});

/** What a person can see of a checkout, and then do in it. The push is taken back, for the next checkout to try. */
async function trial(path: string, kind: Kind, origin: string) {
  const { reach, branch } = kind;
  const push = branch === "new" && reach !== "URL" ? `git push -qu ${remoteOf(kind)} HEAD` : "git push -q";
  const steps = {
    commit: "git rev-parse HEAD",
    branch: "echo $name",
    upstream: "git config branch.$name.remote && git config branch.$name.merge",
    files: "find . -name .git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} + | sort",
    status: "git status --short && git ls-files -t && git submodule status --recursive | cut -c1-41",
    committed: "echo more | tee -a a.txt >> src/d.dat; git commit -qam Work && git log -1 --format='%T %B'",
    pushed: `${push} > /dev/null && test "$(git -C ${origin} rev-parse $name)" = "$(git rev-parse HEAD)" && echo yes`,
    uploaded: `find ${origin} -name "$(sha256sum < src/d.dat | cut -c1-64)" -print -delete | wc -l`,
  };
  const script = Object.values(steps).map((step) => `{ ${step}; } 2>/dev/null || echo failed; echo ===`);
  const output = await person(
    path,
    `name=$(git branch --show-current); was=$(git rev-parse HEAD); ${script.join("\n")}
     git -C ${origin} update-ref ${branch === "new" ? "-d refs/heads/$name" : "refs/heads/$name $was"}`,
    // An owner who clones a URL to work on new branches sets this, or types the longer push.
    path.endsWith("/hand") && reach === "URL" ? { GIT_CONFIG_PARAMETERS: "'push.autoSetupRemote=true'" } : {},
  );
  const seen = output.split("===");
  return Object.fromEntries(Object.keys(steps).map((name, at) => [name, seen[at]?.trim()]));
}

const kinds = pairwise().map(
  (kind, at) =>
    [
      Object.entries(kind)
        .map((it) => it.join(" "))
        .join(", "),
      kind,
      at,
    ] as const,
);

test.concurrent.for(kinds)("as by hand: %s", async ([, kind, at], { expect }) => {
  const root = join(home, String(at));
  const origin = join(root, "origin.git");
  mkdirSync(root);
  await person(root, making(kind));
  await person(root, byHand(kind));
  const own = join(root, kind.reach === "linked worktree" ? "linked" : "own");
  const repository = kind.reach === "URL" ? `file://${origin}` : own;
  const changes = { source: sourceOf(repository), task: "task", branch: kind.branch === "new" ? null : "work" };
  const { path } = await workspaceOf({ root, repository, origin }, changes);

  const expected = await trial(join(root, "hand"), kind, origin);
  expect(await trial(path, kind, origin)).toEqual(expected);
  // Two checkouts that are broken alike would be equal too.
  expect(expected).toMatchObject({ pushed: "yes", status: expect.not.stringContaining("failed") });
  expect(expected.uploaded).toBe(kind.filter === "lfs" ? "1" : "0");
  expect(expected.committed).toMatch(kind.hooks === "none" ? /Work$/ : /Hooked$/);
  expect(await person(path, "head -1 src/d.dat")).toBe("first");
});
