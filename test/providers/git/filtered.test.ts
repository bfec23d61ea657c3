import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { inspectWorktree } from "../../../src/providers/git/index.ts";
import { makeProject, sh } from "../../support/git.ts";
import { scenarios } from "./scenario.ts";

const lfs = `git lfs install --local >/dev/null; save .gitattributes 'big filter=lfs'; save big "$PWD"`;
const library = `git clone -q --template= --bare ../origin.git ../lib.git; git submodule -q add file://$PWD/../lib.git lib`;
const inLibrary = (script: string) => `${library}; (cd lib; ${script}); git commit -qam Lib; push`;

/** As git-crypt's users unlock a worktree. `keys` gives it the primary checkout's. */
const crypt = (
  keys: string,
  name = "",
) => `(cd ../repository; git-crypt init ${name && `-k ${name}`} 2>/dev/null); ${keys}
  save .gitattributes 'secret filter=git-crypt${name && `-${name}`}'; head -c 200000 /dev/urandom > secret; save secret 1; push`;
const copied = "cp -R ../repository/.git/git-crypt $own";

describe("a worktree is safe to remove with", () => {
  scenarios([
    ["LFS files", `${lfs}; push`, []],
    ["LFS files in a store that was moved", `git config lfs.storage $PWD/../store; ${lfs}; push`, []],
    ["a submodule's LFS files that its remote has", inLibrary(`${lfs}; push`), []],
    [
      "a submodule's LFS files that only the primary checkout has",
      `${inLibrary(`${lfs}; git push -q --no-verify origin HEAD`)}; cp -R $own/modules ../repository/.git
       git config -f ../repository/.git/modules/lib/config --unset core.worktree`,
      [],
    ],
    ["git-crypt's files, and a copy of its key", crypt(copied), []],
    ["git-crypt's files, and a link to its named key", crypt("ln -s ../../git-crypt $own", "team"), []],
  ]);
});

describe("a worktree is kept for", () => {
  scenarios([
    ["an edit to an LFS file", `${lfs}; push; echo 1 >> big`, ["dirty"], "big"],
    [
      "LFS files whose store is in a disposable path",
      `git config lfs.storage $PWD/node_modules/store; ${lfs}; git push -q --no-verify origin HEAD`,
      ["dirty"],
    ],
    [
      "a submodule's LFS object whose pointer alone was pushed",
      inLibrary(`${lfs}; git push -q --no-verify origin HEAD`),
      ["submodule"],
      "git lfs push",
    ],
    [
      "a submodule's LFS object that no commit points to",
      inLibrary(`${lfs}; push; echo 1 >> big; git add big; git reset -q --hard`),
      ["submodule"],
    ],
    [
      "a submodule's LFS object in a store that was moved within its git directory",
      inLibrary(`git config lfs.storage other; ${lfs}; git push -q --no-verify origin HEAD`),
      ["submodule"],
    ],
    [
      "an edit to a file of git-crypt's",
      `${crypt(copied)}; printf x | dd of=secret conv=notrunc seek=9 bs=1; echo >> secret`,
      ["dirty"],
      "secret",
    ],
    [
      "a git-crypt key that only it has",
      `${crypt(copied)}; rm -r ../repository/.git/git-crypt`,
      ["dirty", "local_data"],
    ],
    [
      "a git-crypt key that the primary checkout only links to",
      `${crypt(copied)}; rm -r ../repository/.git/git-crypt; ln -s $own/git-crypt ../repository/.git`,
      ["dirty", "local_data"],
    ],
  ]);
});

/** A server that speaks enough of LFS's batch API to hand out `objects`. */
async function lfsServer(objects: Map<string, string>): Promise<string> {
  const server = createServer(async (request, response) => {
    if (request.method === "GET") return void response.end(objects.get(request.url?.slice(1) ?? ""));
    const asked = (await json(request)) as { objects: { oid: string; size: number }[] };
    const answers = asked.objects.map((object) =>
      objects.has(object.oid)
        ? { ...object, actions: { download: { href: `${url}/${object.oid}` } } }
        : { ...object, error: { code: 404, message: "Object does not exist" } },
    );
    response.setHeader("content-type", "application/vnd.git-lfs+json").end(JSON.stringify({ objects: answers }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return url;
}

test("a submodule's LFS object is safe once its server hands it out, and no agent's transfer program is run", async () => {
  const { root, repository } = makeProject();
  const objects = new Map<string, string>();
  const url = await lfsServer(objects);
  vi.stubEnv("no_proxy", "127.0.0.1");
  onTestFinished(() => void vi.unstubAllEnvs());
  sh(
    repository,
    `git worktree add -qb work ../work; cd ../work; ${library}; cd lib
     git lfs install --local; echo 'big filter=lfs' > .gitattributes; echo large > big
     git config -f .lfsconfig lfs.url ${url}; git add -A; git commit -qm Big; git push -q --no-verify origin HEAD
     git config lfs.standalonetransferagent own; git config lfs.customtransfer.own.path touch
     git config lfs.customtransfer.own.args ${root}/ran; cd ..; git commit -qam Lib; git push -q origin HEAD`,
  );
  const reasons = async () => (await inspectWorktree(join(root, "work"))).reasons.map(({ code }) => code);
  const id = createHash("sha256").update("large\n").digest("hex");

  expect(await reasons()).toEqual(["submodule"]);
  objects.set(id, "wrong\n");
  expect(await reasons()).toEqual(["submodule"]);
  objects.set(id, "large\n");
  expect(await reasons()).toEqual([]);
  expect(sh(root, "ls")).not.toContain("ran");
});
