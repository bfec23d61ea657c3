import { expect, test } from "vitest";
import type { Explanation } from "../../src/kinds/index.ts";
import { eventually, expectRefusal, openShell } from "./program.ts";

test("an operator limits a tenant, gives it a pool, reads its usage and erases it", async (context) => {
  const shell = openShell(context);
  await shell.serve();
  expect(await shell.text("moorline --tenant acme limit set --running 0")).toBe("Limits for tenant acme: running 0\n");
  await shell.text("moorline pool set small --size 1");
  const { runId } = await shell.json<{ runId: string }>(
    "--tenant acme run --task t --priority -5 --after destroy -- echo hi",
  );
  const explain = () => shell.json<Explanation<"run">>(`--tenant acme explain run ${runId}`);
  expect(await explain()).toMatchObject({
    priority: -5,
    wait: { reason: expect.stringMatching(/limit of 0 running runs.*number 1/) },
  });
  expect(await shell.text("moorline limit list")).toMatch(/^tenant acme +0 of 0 +- +- +1$/m);
  expect(await shell.text("moorline pool")).toMatch(/^small +local +1 of 1 /m);

  await shell.text("moorline --tenant acme limit clear");
  await eventually(async () => expect((await explain()).status).toBe("succeeded"));
  expect(await shell.text("moorline usage --by tenant,agent --by task --last 1h")).toMatch(/^acme +default +t +1 /m);
  expect(await shell.text("moorline tenant erase acme")).toMatch(
    /^Erasing acme deletes .*1 run,.*\nNothing of acme is left.\n$/s,
  );
  expect(await shell.json("usage --tenant acme")).toMatchObject({ total: { runs: 0 } });

  const refusals = [
    ["limit set --running -1", 2, /running: /],
    ["pool set big --size 1 --driver nope", 1, /there is no driver nope; there are local/],
    ["usage --by colour", 2, /"colour" is not one of/],
  ] as const;
  for (const [line, code, said] of refusals) expectRefusal(await shell.run(`moorline ${line}`), code, said);
});
