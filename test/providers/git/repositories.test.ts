import { describe } from "vitest";
import { scenarios } from "./scenario.ts";

const library = `git clone -q --template= --bare ../origin.git ../lib.git; url=$PWD/../lib.git`;
const submodule = `${library}; git submodule -q add $url lib; git commit -qm Lib; push`;
const nested = `${submodule}; cd lib; git submodule -q add $url/../origin.git deep; git commit -qm Deep; push
  cd ..; git commit -qam Bump; push`;
const clone = `${library}; git clone -q --template= $url node_modules/x`;

describe("a worktree is safe to remove with", () => {
  scenarios([
    ["pushed submodules, one inside another", `${nested}; mkdir lib/node_modules; touch lib/node_modules/i.js`, []],
    ["a pushed submodule that is no longer checked out", `${submodule}; git submodule -q deinit lib`, []],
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
    ["LFS objects in a submodule", `${submodule}; mkdir -p $own/modules/lib/lfs/objects/ab`, ["submodule"]],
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
