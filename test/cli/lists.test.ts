import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { commitAll, stuckWorkspace, withRemote } from "./checkouts.ts";
import { eventually } from "./program.ts";

test("lists say whose a thing is and why it failed, and a discard can be looked at first", async (context) => {
  const { shell, start } = await withRemote(context);
  await shell.run(start(`echo a > a; ${commitAll}; echo b > loose; echo "\x1b[31m the end"; exit 3`));
  await shell.text("moorline task t --status done");
  const { id, path } = await stuckWorkspace(shell);
  const { url, token } = shell.connection();
  const [runs, status, found, log, tenants, preview, caller] = await Promise.all([
    shell.text("moorline list runs"),
    shell.text("moorline status"),
    shell.text(`moorline search ' ${id.slice(0, 8)} '`),
    shell.text("moorline logs t --last 4"),
    shell.text("moorline tenant list"),
    shell.text(`moorline discard workspace ${id} --dry-run`),
    fetch(`${url}/api/caller`, { headers: { authorization: `Bearer ${token}`, "moorline-tenant": "acme" } }),
  ]);
  expect(runs).toMatch(
    /^run_\w+ +failed +\w+ +t +sh -c 'echo a.*….*\\x1b\[31m the end"; exit 3'\n {4}it exited with 3$/m,
  );
  expect(status).toMatch(/^ {2}task +t\n {2}what +file:.* on moorline\/t\n {2}stuck +Git does not track loose/m);
  expect(found).toMatch(new RegExp(`^workspace +${id} +ready .*\n {4}STUCK: Git does not track loose`, "m"));
  expect([runs, status, found].flatMap((text) => text.split("\n")).filter((line) => line.length > 100)).toEqual([]);
  expect([log, tenants]).toEqual(["end\n", "default\n"]);
  expect(await caller.json()).toMatchObject({
    flags: ["--data-dir", join(shell.cwd, ".moorline"), "--tenant", "acme"],
  });

  expect(preview).toMatch(/ {2}untracked {2}loose\n\nCommits .*\n {2}\w{12} {2}Work\n/);
  expect([preview.includes(path!), existsSync(path!)]).toEqual([true, true]);
  await shell.text(/^To discard just this: (.*)/m.exec(preview)![1]!);
  await eventually(() => expect(existsSync(path!)).toBe(false));
});
