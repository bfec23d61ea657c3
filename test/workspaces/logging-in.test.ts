import { expect, test } from "vitest";
import { openForge } from "../providers/git/forge.ts";
import { managed } from "../runs/managed.ts";
import { git, makeProject, sh } from "../support/git.ts";
import { query } from "../support/query.ts";

const secret = "made-up-4711";

test("the hook's login lets a run clone and push over HTTP, and is neither stored nor logged", async () => {
  const { root, origin } = makeProject();
  const forge = await openForge(root, { username: "robot", password: `${secret}-0` });
  const repository = `${forge.url}/origin.git`;
  const asked: unknown[] = [];
  const m = await managed({
    drivers: [],
    runEnv: { GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1", no_proxy: "127.0.0.1" },
    hooks: {
      // Each answer ends the one before it, so none can be used for a second call.
      gitCredentials: (input, { tenant }) => {
        forge.login = { username: "robot", password: `${secret}-${asked.push({ ...input, tenant })}` };
        return forge.login;
      },
    },
  });
  const { moorline, options } = m.kit;
  await moorline.sources.define({
    sourceId: "app",
    repository,
    setup: "git fetch -q",
    cooldown: 0,
    acceptPushed: true,
  });
  const work = `git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m Work; git push -q
    printf 'url=${forge.url}\\n\\n' | git credential fill | grep password`;
  const run = await m.ended(await m.start({ sourceId: "app", command: ["sh", "-ec", work], leases: undefined }));
  expect(run).toMatchObject({ status: "succeeded" });
  expect(git(origin, "log", "-1", "--format=%s", "moorline/t")).toBe("Work");
  expect((await moorline.runs.log({ runId: run.id })).text).toMatch(/^password=\*\*\*$/m);
  const about = { sourceId: "app", repository, tenant: "default" };
  expect(asked.slice(0, 3)).toEqual([null, run.id, run.id].map((runId) => ({ ...about, runId })));

  await moorline.tasks.update({ taskId: "t", status: "done" });
  await moorline.waitFor({ kind: "workspace", id: run.workspaceId!, status: "removed" });
  const tables = await query<{ rows: string }>(
    options.databaseUrl,
    `select query_to_xml(format('select * from %I.%I', schemaname, tablename), true, false, '')::text as rows
     from pg_tables where schemaname = '${options.schema}'`,
  );
  const stored = tables.map(({ rows }) => rows).join("");
  expect([stored.includes(repository), stored.includes(secret)]).toEqual([true, false]);
  const holding = (text: string) => sh(root, `grep -rlF ${text} . ${options.dataDir} || :`);
  expect([holding(repository) !== "", holding(secret)]).toEqual([true, ""]);
});
