import fc from "fast-check";
import { expect, test } from "vitest";
import { makeProject, sh } from "../support/git.ts";
import { rigOf } from "./rig.ts";
import { expectAsWary, stateOf, workOf } from "./state.ts";

const paths = ["a.txt", "src/b.txt", "src", "c", "c/d", "x.crlf", ".env", "dist/o", "n/e/w", "-rf", "a b\\n\\351\\\\*"];
const branches = ["work", "other", "fix/a", "fix"];

/** `$f` is a path, `$b` a branch and `$n` a number. Any of them may fail, and leave what it leaves. */
const actions = [
  'echo "$n" >> "$f"',
  'echo "$n" > "$f"; git add -f -- "$f"',
  'echo "$n" > "$f"; git add -f -- "$f"; git commit -qm "$n"',
  'printf "$n\\r\\n\\0\\377\\n" > "$f"',
  'printf "$n\\r\\nmixed\\n" > "$f"; git add -f -- "$f"',
  'rm -rf -- "$f"',
  'git rm -qr --cached -- "$f"',
  'git mv -- "$f" "moved$n"',
  'chmod +x -- "$f"',
  'chmod 700 -- "$f"',
  'rm -rf -- "$f"; ln -s -- "../to $n" "$f"',
  'rm -rf -- "$f"; mkdir -- "$f"',
  'touch -- "$f"; git add -f -N -- "$f"',
  'git update-index --skip-worktree -- "$f"',
  'git update-index --assume-unchanged -- "$f"',
  'git add --all; git commit -qm "$n"',
  'git commit -q --amend --allow-empty -m "$n"',
  'git checkout -q "$b" || git checkout -q -b "$b"',
  "git checkout -q --detach",
  'git checkout -q --orphan "orphan$n"',
  'git branch -qD "$b"',
  "git reset -q --hard HEAD~1",
  "git reset -q --soft HEAD~1",
  "git stash -q",
  'echo "$n" > stashed; git stash -q -u',
  "git stash pop -q",
  'git merge -q "$b"',
  'git rebase -q --autostash "$b"',
  'git cherry-pick "$b" "$b~1"',
  'git checkout -q -b "side$n"; save a.txt "$n"; git checkout -q -; save a.txt "not $n"; git merge -q "side$n"',
  'git checkout -q -b "up$n"; save a.txt "$n"; git checkout -q -; save a.txt "not $n"; git rebase -q "up$n"',
  'git tag -a -m "$n" "v$n"',
  'git notes add -f -m "$n"',
  'git update-ref "refs/worktree/$n" $(git commit-tree -m "$n" HEAD^{tree})',
  "git push -q -u origin HEAD",
  "git update-index --split-index",
  'echo "* text=auto eol=crlf ident" > .gitattributes',
  'git config filter.up.smudge "tr a-z A-Z"; git config filter.up.clean "tr A-Z a-z"; echo "*.txt filter=up" >> .gitattributes; rm a.txt; git checkout -q a.txt',
  'mkdir -p node_modules; echo "$n" > node_modules/i.js',
  'git init -q "inner$n"; (cd "inner$n"; save i "$n"; echo more >> i)',
];

const step = fc
  .tuple(fc.constantFrom(...actions), fc.constantFrom(...paths), fc.constantFrom(...branches), fc.nat(99))
  .map(([action, f, b, n]) => `(f=$(printf -- '${f}'); b=${b}; n=${n}; mkdir -p -- "$(dirname -- "$f")"; ${action})`);

const seeds = Array.from(
  { length: Number(process.env.EXPORT_SEEDS ?? 12) },
  (_, at) => Number(process.env.EXPORT_SEED ?? 1) + at,
);

test.for(seeds)("whatever is done to a checkout comes back, and is judged as warily: seed %i", async (seed) => {
  const project = makeProject();
  sh(
    project.repository,
    "echo '*.crlf eol=crlf' > .gitattributes; echo x > x.crlf; git add .; git commit -qm More; git tag v0; git push -q origin main v0",
  );
  const rig = rigOf(project);
  let box = await rig.open();

  // The second round starts from a restored checkout, so it shows that nothing is lost from one export to the next.
  for (const [round, steps] of fc
    .sample(fc.array(step, { minLength: 2 + (seed % 12), maxLength: 14 }), { seed, numRuns: 2 })
    .entries()) {
    const script = steps.join("\n");
    box.run(`set +e\n${script}\ntrue`);
    const before = stateOf(box.path);
    const stored = await box.save();
    expect(stateOf(box.path), script).toEqual(before);
    expectAsWary(await rig.judge(stored), await box.inspect());

    const { path } = await rig.fetch(stored, `${rig.root}/laptop${round}`);
    expect(workOf(path), script).toEqual(workOf(box.path));
    box = await rig.open(stored);
    expect(stateOf(box.path), script).toEqual(before);
  }
});
