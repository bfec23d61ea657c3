import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createHandler } from "../../src/index.ts";
import { storeLimits } from "../../src/limits.ts";
import { expectRefusal, openShell } from "../cli/program.ts";
import { listen, token } from "../http/server.ts";
import { sh } from "../support/git.ts";
import { shell, site } from "./site.ts";

test("moorline fetch makes the checkout as it was left, from an export of several pages", async (context) => {
  const s = await site();
  const look = "git log -1 --format=%s; git branch --show-current; git status --porcelain; cksum large.bin";
  const work = `echo new > a.txt; git add -A; git commit -qm Work; head -c ${storeLimits.exportPageBytes} /dev/urandom > large.bin`;
  const { id } = await s.finish({ sourceId: "app", command: shell(`${work}; ${look}`), disposition: "destroy" });
  await s.replaceNode({ drivers: [] });

  const { url } = await listen(createHandler(s.api, { token }));
  const laptop = openShell(context, { MOORLINE_TOKEN: token });
  const fetch = (words: string) => laptop.run(`moorline --url ${url} fetch ${words}`);
  const [fetched, misled] = await Promise.all([fetch("t"), fetch("t elsewhere --repo nowhere")]);
  expect(fetched).toEqual({ code: 0, stdout: `${join(laptop.cwd, "t")}\n`, stderr: "" });
  expect(`${sh(join(laptop.cwd, "t"), look)}\n`).toBe(await s.log(id));
  expectRefusal(misled, 1, /repository/);
  expect(existsSync(join(laptop.cwd, "elsewhere"))).toBe(false);
});
