import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { noCommit } from "../../src/providers/git/repository.ts";
import { rigOf } from "./rig.ts";

// The file stands for every export that is in someone's store, so it is never made again. It leaves out no history.
test("an export of version 1 is still restored", async () => {
  const rig = rigOf();
  const bytes = readFileSync(new URL("version-1.export", import.meta.url));
  const box = await rig.open({ bytes, saved: await rig.verify(bytes, noCommit) });
  expect(box.run("git status --short --branch --no-renames --ignored").split("\n")).toEqual([
    "## work",
    " M .gitignore",
    "MM a.txt",
    " D gone",
    " A new",
    "?? d/",
    "!! .env",
  ]);
  expect(box.run("cat d/link .env; git show stash:a.txt")).toBe("one\nstaged\nedited\nignored\none\nstashed");
});
