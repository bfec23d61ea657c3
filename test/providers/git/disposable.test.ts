import { describe } from "vitest";
import { scenarios } from "./scenario.ts";

const tools = `
  ignore() { mkdir -p $own/../../info; printf '%s\\n' "$@" >> $own/../../info/exclude; }
  make() { for file; do mkdir -p "$(dirname "$file")"; echo 1 > "$file"; done; }
  tag() { mkdir -p "$1"; echo 'Signature: 8a477f597d28d172789f06886806bc55' > "$1/CACHEDIR.TAG"; }
`;
const withTools = (table: readonly (readonly [string, string, readonly string[], string?])[]) =>
  table.map(([name, script, codes, named]) =>
    named === undefined ? ([name, tools + script, codes] as const) : ([name, tools + script, codes, named] as const),
  );

describe("with nothing declared, a worktree is safe to remove with", () => {
  scenarios(
    withTools([
      [
        "what tools leave behind",
        "ignore __pycache__; make node_modules/x/i.js src/__pycache__/b.pyc web/.husky/_/h; echo '*' > web/.husky/_/.gitignore",
        [],
      ],
      ["an ignored cache", "ignore target/; tag target; make target/debug/app", []],
      ["a cache that ignores itself", "tag 'src/.v[e]nv *'; cd src/.v*; echo '*' > .gitignore; make lib/x.py", []],
      ["a cache inside an ignored directory", "tag dist/cache; make dist/cache/x", []],
      [
        "a linked node_modules that git does not ignore",
        "echo node_modules/ > .gitignore; git commit -qam Slash; push; ln -s ../repository/node_modules .; ln -s ../node_modules src",
        [],
      ],
      ["ignored links", "ln -s a.txt .env; mkdir dist; ln -s ../a.txt dist/a; ln -s /nowhere dist/b", []],
      ["a link that leads out of it", "ln -s ../repository/vendor vendor", []],
      ["an ignored file that the primary checkout has too", "make .env ../repository/.env", []],
    ]),
    [],
  );
});

describe("with nothing declared, a worktree is kept for", () => {
  scenarios(
    withTools([
      ["a cache that is not ignored", "tag target; make target/app __pycache__/a.pyc", ["untracked"], "target/app"],
      ["a tag with the wrong signature", "make dist/CACHEDIR.TAG dist/key", ["ignored_file"]],
      [
        "a tag that is a link",
        "tag ../elsewhere; make dist/key; ln -s ../../elsewhere/CACHEDIR.TAG dist",
        ["ignored_file"],
      ],
      ["a tag among tracked files", "ignore CACHEDIR.TAG; tag src; tag .; make src/.env", ["ignored_file"], "src/.env"],
      ["a file beside a cache", "tag dist/cache; make dist/key", ["ignored_file"], "dist/key"],
      [
        "a file beside a cache whose name is a glob",
        "tag 'dist/*'; make dist/own/key",
        ["ignored_file"],
        "dist/own/key",
      ],
      [
        "a commit in a clone in a cache",
        "tag dist; git clone -q --template= ../origin.git dist/x; cd dist/x; save c 1",
        ["nested_repository"],
      ],
      ["a new link between its own files", "ln -s a.txt README", ["untracked"], "README"],
      ["a file among ignored links", "make dist/z; ln -s z dist/a; ln -s z dist/b", ["ignored_file"], "dist/z"],
      [
        "an ignored file that differs from the primary checkout's",
        "make .env; echo 2 > ../repository/.env",
        ["ignored_file"],
      ],
      [
        "an ignored file that the primary checkout links to",
        "make .env; ln -s ../work/.env ../repository",
        ["ignored_file"],
      ],
    ]),
    [],
  );
});

describe("declared globs", () => {
  scenarios(
    withTools([
      ["add to the defaults", "ignore __pycache__; make a.log __pycache__/a.pyc", []],
      ["can take back a default", "make node_modules/patched.js", ["ignored_file"], "node_modules"],
      ["can take back a cache", "tag dist; make dist/model", ["ignored_file"], "dist"],
    ]),
    ["*.log", "!node_modules", "!dist"],
  );
});
