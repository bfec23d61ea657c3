import { createHash } from "node:crypto";
import { describe } from "vitest";
import { scenarios } from "./scenario.ts";

const lfs = `id=${createHash("sha256").update("big\n").digest("hex")}
  printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:%s\\nsize 4\\n' $id > big
  git add big; save .gitattributes 'big filter=lfs'; push; echo big > big
  store=../repository/.git/lfs/objects/$(echo $id | cut -c1-2)/$(echo $id | cut -c3-4)`;

describe("a worktree is safe to remove with", () => {
  scenarios(
    [
      [
        "disposable paths, however they were typed",
        "mkdir -p src/node_modules/x dist; touch src/node_modules/x/i.js dist/o.js src/.a.log; ln -s /nowhere node_modules",
        [],
      ],
      ["empty directories", "mkdir -p empty/too src/dist", []],
      ["a sparse checkout", "git sparse-checkout set --sparse-index other", []],
      [
        "flags on unchanged files",
        "git update-index --skip-worktree a.txt; git update-index --assume-unchanged src/b.txt",
        [],
      ],
      [
        "line endings that git converts",
        "save .gitattributes '*.txt eol=crlf'; push; rm a.txt; git checkout a.txt",
        [],
      ],
      [
        "a file committed before its line endings were normalised",
        "printf 'x\\r\\n' > c; git add c; save .gitattributes 'c text'; push",
        [],
      ],
      [
        "tracked links and odd names",
        `ln -s ../repository link; mkdir "$(printf 'd\\351')"; touch "$(printf 'd\\351/a\\nb')" ./-rf; git add -A; git commit -qm Odd; push`,
        [],
      ],
      ["an LFS file that the store has", `${lfs}; mkdir -p $store; cp big $store/$id`, []],
    ],
    ["node_modules", "./dist/", "**/*.log"],
  );
});

describe("a worktree is kept for", () => {
  scenarios(
    [
      ["an edit", "echo 1 >> a.txt", ["dirty"], "a.txt"],
      ["content that is only staged", "echo 1 >> a.txt; git add a.txt; git show HEAD:a.txt > a.txt", ["dirty"]],
      ["a file marked intent-to-add", "echo 1 > 'c d'; git add -N 'c d'", ["dirty"], "c d"],
      [
        "an edit under skip-worktree",
        "git update-index --skip-worktree a.txt; echo 1 >> a.txt",
        ["hidden_edit"],
        "a.txt",
      ],
      ["an edit under assume-unchanged", "git update-index --assume-unchanged a.txt; echo 1 >> a.txt", ["hidden_edit"]],
      [
        "an edit outside a sparse checkout",
        "git sparse-checkout set other; mkdir src; echo 1 > src/b.txt",
        ["hidden_edit"],
      ],
      [
        "an edit that keeps the file's size and time",
        "git config core.trustctime false; touch -t 202001010000 a.txt; git status; echo two > a.txt; touch -t 202001010000 a.txt",
        ["dirty"],
      ],
      [
        "an edit that a clean filter hides",
        "git config filter.f.clean 'head -1'; save .gitattributes 'a.txt filter=f'; push; echo 1 >> a.txt; git add a.txt",
        ["dirty"],
      ],
      ["a change of mode under core.fileMode=false", "git config core.fileMode false; chmod +x a.txt", ["dirty"]],
      [
        "an edit while core.worktree points elsewhere",
        "git config extensions.worktreeConfig true; echo 1 >> a.txt; git config --worktree core.worktree $PWD/../repository",
        ["dirty", "local_data"],
      ],
      ["an LFS file that the store lacks", lfs, ["dirty"]],
      [
        "an untracked file that status is told not to show",
        "git config status.showUntrackedFiles no; touch c",
        ["untracked"],
      ],
      ["an untracked file that is not ignored, though disposable", "touch c.tmp", ["untracked"]],
      [
        "a file whose name would drive a terminal",
        `touch "$(printf 'a\\033[2J\\nb')"`,
        ["untracked"],
        "a\\u{1b}[2J\\u{a}b",
      ],
      ["files on an unborn branch", "git checkout -q --orphan new", ["dirty"]],
      [
        "an ignored .env beside disposable paths",
        "mkdir node_modules; touch node_modules/i.js .env",
        ["ignored_file"],
        ".env",
      ],
      [
        "a file that info/exclude hides",
        "mkdir -p $own/../../info; echo plan > $own/../../info/exclude; touch plan",
        ["ignored_file"],
      ],
      [
        "the one file in an ignored directory that is not disposable",
        "mkdir dist; touch dist/a.tmp dist/key.pem",
        ["ignored_file"],
        "dist/key.pem",
      ],
      ["an ignored path that the glob matches only at the top", "touch src/top.log", ["ignored_file"]],
    ],
    ["node_modules/", "*.tmp", "./top.log"],
  );
});
