import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { Moorline, Options } from "../../src/index.ts";
import { site } from "../remote/site.ts";
import { managed } from "../runs/managed.ts";
import { always, refusal } from "../runs/scenario.ts";
import { git, makeProject, sh } from "../support/git.ts";
import { query } from "../support/query.ts";
import { platform, reusable } from "./platform.ts";

const tenant = "leaver";
const erased = (api: Moorline, id: string) => api.waitFor({ kind: "erasure", id, status: "erased" });

async function dump({ databaseUrl, schema = "moorline" }: Pick<Options, "databaseUrl" | "schema">) {
  const tables = await query<{ rows: string }>(
    databaseUrl,
    `select query_to_xml(format('select * from %I.%I', schemaname, tablename), true, false, '')::text as rows
     from pg_tables where schemaname = '${schema}'`,
  );
  return tables.map(({ rows }) => rows).join("");
}

test("it lists what would be lost, and then leaves nothing in the database or on the disk, and all of another's", async () => {
  const { moorline, options } = (await managed({ drivers: [] })).kit;
  const { origin, repository } = makeProject();
  for (const name of [tenant, "stayer"]) {
    const own = { tenant: name };
    await moorline.limits.set({ running: 1, weight: 2 }, own);
    await moorline.settings.setProviderEnabled({ provider: "fake", enabled: false, forTenant: name });
    await moorline.sources.define({ sourceId: "url", repository: `file://${origin}` }, own);
    await moorline.sources.define({ sourceId: "path", repository }, own);
    const start = async (sourceId: string, script: string, taskId = `${name}-${sourceId}`) =>
      (await moorline.runs.start({ taskId, sourceId, key: `${name}-key`, command: ["sh", "-c", script] }, own)).runId;
    await moorline.waitFor({ kind: "run", id: await start("path", `echo ${name} | tee notes.txt`) }, own);
    await moorline.waitFor(
      { kind: "run", id: await start("url", `echo ${name} | tee notes.txt; sleep 600`), status: "running" },
      own,
    );
    await moorline.sources.define(
      { sourceId: "baseless", repository: `file://${makeProject().origin}`, baseRef: "nowhere" },
      own,
    );
    const failing = await moorline.runs.start({ taskId: "fails", sourceId: "baseless" }, own);
    await moorline.waitFor({ kind: "run", id: failing.runId, status: "failed" }, own);
    await moorline.signals.send({ taskId: `${name}-url`, key: "k", text: `for ${name}` }, own);
    await start("url", "true", `${name}-queued`);
  }
  const plan = await moorline.tenants.erase({ tenant, dryRun: true });
  expect(plan).toMatchObject({ dryRun: true, counts: { run: 4, task: 4, limit: 1 } });
  await expect(moorline.explain({ kind: "erasure", id: plan.erasureId })).rejects.toMatchObject({ code: "not_found" });
  expect(plan.losses).toContainEqual({
    kind: "workspace",
    id: expect.any(String),
    loss: expect.stringContaining("not pushed"),
  });

  const { erasureId } = await moorline.tenants.erase({ tenant });
  expect(await erased(moorline, erasureId)).toMatchObject({ tenant: null });
  const found = (name: string) => sh(options.dataDir, `grep -rlF ${name} . || :; find . -name '*${name}*'`);
  const stored = await dump(options);
  expect([stored.includes(tenant), found(tenant)]).toEqual([false, ""]);
  expect([stored.includes("stayer"), found("stayer") !== ""]).toEqual([true, true]);
  expect(sh(options.dataDir, "find . -path '*/clones/*.git' -prune").split("\n")).toHaveLength(2);
  expect(git(repository, "for-each-ref", "refs/moorline")).toBe("");
  expect((await moorline.limits.list({}, { tenant: "stayer" }))[0]?.inUse.running).toBe(1);
});

test("it refuses new work, says what holds it up, and goes on after a restart", async () => {
  const p = await platform();
  await p.start("leaver/warm", { leases: reusable, disposition: "keep_running" });
  await p.end("leaver/warm");
  await p.start("leaver/1 stayer/1");
  p.fake.faults.fail("destroy", "unavailable", always);
  const { erasureId } = await p.s.settled(p.s.api.tenants.erase({ tenant }));
  await p.s.advance("10s", 3);
  expect(await refusal(p.begin("leaver/2"))).toBe("unavailable: the tenant leaver is being erased");
  expect(await p.s.stuck()).toMatchObject([
    { id: erasureId, wait: { reason: expect.stringContaining("lease (2)"), fix: "moorline status --tenant leaver" } },
  ]);

  p.fake.faults.clear();
  await p.s.restart();
  await p.s.advance("5m", 2);
  await erased(p.s.api, erasureId);
  expect([p.fake.resources.size, (await dump(p.s.kit.options)).includes(tenant)]).toEqual([1, false]);
  await p.start("leaver/anew");
  expect((await p.look("leaver/anew")).status).toBe("running");
  expect(await refusal(p.s.api.tenants.erase({ tenant: "default" }))).toMatch(/holds what all tenants share/);
});

test("it waits for a machine that has the tenant's files, until that is retired", async () => {
  const p = await platform({ host: "gone", drivers: [{ ...(await platform()).fake, name: "near", local: true }] });
  await p.start("leaver/1", { leases: [{ driver: "near" }] });
  await p.end("leaver/1");
  await p.s.restart({ host: "here", claimTtl: "1s" });
  const { erasureId } = await p.s.settled(p.s.api.tenants.erase({ tenant }));
  await p.s.advance("1m");
  expect((await p.s.stuck())[0]?.wait?.reason).toContain("moorline host retire gone");
  await p.s.api.hosts.retire({ host: "gone" });
  await erased(p.s.api, erasureId);
});

test("it deletes a sandbox's exports and logs from the host's store, and the clone in a node's cache", async () => {
  const objects = new Map<string, Uint8Array>();
  const store = {
    put: async (key: string, bytes: Uint8Array) => void objects.set(key, bytes),
    get: async (key: string) => objects.get(key)!,
    delete: async (key: string) => void objects.delete(key),
  };
  const s = await site({}, { store });
  const own = { tenant };
  await s.api.sources.define({ sourceId: "app", repository: s.project.origin }, own);
  const input = {
    taskId: "t",
    sourceId: "app",
    leases: [{ driver: "remote" }],
    command: ["sh", "-c", "echo mine | tee notes.txt"],
  };
  await s.api.waitFor({ kind: "run", id: (await s.api.runs.start(input, own)).runId }, own);
  await s.api.tasks.diff("t", own);
  const cached = () => readdirSync(join(s.root, "node-1/cache")).length;
  expect([objects.size > 0, cached()]).toEqual([true, 1]);
  await erased(s.api, (await s.api.tenants.erase({ tenant })).erasureId);
  expect([objects.size, cached(), (await dump(s)).includes(tenant)]).toEqual([0, 0, false]);
});
