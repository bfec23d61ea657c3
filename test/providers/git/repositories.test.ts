import { describe } from "vitest";
import { scenarios } from "./scenario.ts";

const library = `git clone -q --template= --bare ../origin.git ../lib.git; url=$PWD/../lib.git`;
const submodule = `${library}; git submodule -q add $url lib; git commit -qm Lib; push`;
const nested = `${submodule}; cd lib; git submodule -q add $url/../origin.git deep; git commit -qm Deep; push
  cd ..; git commit -qam Bump; push`;
const twin = `(cd ../repository; git merge -q work; git submodule -q update --init)`;
const clone = `${library}; git clone -q --template= $url node_modules/x`;

describe("a worktree is safe to remove with", () => {
  scenarios([
    ["pushed submodules, one inside another", `${nested}; mkdir lib/node_modules; touch lib/node_modules/i.js`, []],
    ["a pushed submodule that is no longer checked out", `${submodule}; git submodule -q deinit lib`, []],
    [
      "a submodule commit that was never pushed, and that the primary checkout has",
      `${submodule}; ${twin}; (cd ../repository/lib; save c 1); git -C lib pull -q $PWD/../repository/lib HEAD
       git commit -qam Bump; push`,
      [],
    ],
    [
      "a submodule commit that only a pull request holds",
      `${submodule}; (cd lib; save c 1; git push -q origin HEAD:refs/pull/1/head); git commit -qam Bump; push`,
      [],
    ],
    ["an untouched clone in a disposable path", `${clone}; mkdir node_modules/y; touch node_modules/y/.git`, []],
  ]);
});

describe("a worktree is kept for", () => {
  scenarios([
    [
      "a submodule commit that exists only here",
      `${submodule}; (cd lib; save c 1); git commit -qam Bump; push`,
      ["submodule"],
      "lib",
    ],
    [
      "a submodule's other branch",
      `${submodule}; cd lib; git switch -qc side; save c 1; git switch -q main`,
      ["submodule"],
    ],
    ["a submodule's annotated tag", `${submodule}; git -C lib tag -m Notes v1`, ["submodule"]],
    ["a stash in a nested submodule", `${nested}; cd lib/deep; echo 1 >> a.txt; git stash -q`, ["submodule"]],
    [
      "an ignored file in a submodule that status is told to ignore",
      `${submodule}; git config submodule.lib.ignore all; touch lib/.env`,
      ["submodule"],
    ],
    [
      "a commit in a submodule that is no longer checked out",
      `${submodule}; (cd lib; save c 1); git submodule -q deinit -f lib`,
      ["submodule"],
    ],
    [
      "files where a submodule is not checked out",
      `${submodule}; git submodule -q deinit lib; touch lib/c`,
      ["submodule"],
    ],
    [
      "a stranger's file among a submodule's LFS objects",
      `${submodule}; mkdir -p $own/modules/lib/lfs/objects/ab; echo 1 > $own/modules/lib/lfs/objects/ab/c`,
      ["submodule"],
    ],
    [
      "a submodule commit that the primary checkout has only as a remote's",
      `${submodule}; ${twin}; (cd lib; save c 1); git commit -qam Bump; push
       git -C ../repository/lib fetch -q $PWD/lib main:refs/remotes/gone/main`,
      ["submodule"],
    ],
    [
      "a submodule commit whose other copy is a link to this one",
      `${submodule}; (cd lib; save c 1); git commit -qam Bump; push; ln -s $own/modules ../repository/.git/modules`,
      ["submodule"],
    ],
    ["a submodule whose remote cannot be reached", `${submodule}; mv ../lib.git ../moved`, ["unknown"]],
    [
      "an embedded repository committed as a link",
      "git init -q lib; (cd lib; save c 1); git add lib; git commit -qm Link; push",
      ["submodule"],
    ],
    [
      "a repository made in a tracked directory",
      "cd src; git init -q; git add b.txt; git commit -qm Inner",
      ["nested_repository"],
      "src",
    ],
    [
      "a commit in a clone in a disposable path",
      `${clone}; cd node_modules/x; save c 1`,
      ["nested_repository"],
      "node_modules/x",
    ],
    ["an edit in a clone in a disposable path", `${clone}; echo 1 >> node_modules/x/a.txt`, ["nested_repository"]],
    ["another worktree in a disposable path", "git worktree add -q node_modules/other", ["nested_repository"]],
  ]);
});
