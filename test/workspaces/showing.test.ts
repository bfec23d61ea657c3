import { expect, test } from "vitest";
import { createHandler, createMoorline } from "../../src/index.ts";
import { clientOf, token } from "../http/server.ts";
import { scenario } from "../runs/scenario.ts";
import { makeProject, write } from "../support/git.ts";
import { enable, finished, inApp, withContract } from "./checkout.ts";

const refused = (code: string, message: RegExp) => ({ code, message: expect.stringMatching(message) });

test("a task leads to its checkout and its change while a run is at work, but only on the checkout's machine", async () => {
  const s = await scenario();
  await s.api.sources.define({ sourceId: "real", repository: makeProject().repository });
  const { id: workspaceId, path, host } = await s.workspaceOf(await s.start({ sourceId: "real" }));
  write(path!, { "new.txt": "work\n" });

  const diff = await s.api.tasks.diff("t");
  expect(diff).toMatchObject({ taskId: "t", workspaceId, patch: expect.stringContaining("+work\n"), truncated: false });
  expect(await s.api.tasks.path("t")).toEqual({ taskId: "t", workspaceId, path, host });
  const { get } = clientOf(createHandler(s.api, { token }));
  expect((await get("/api/tasks/diff", { taskId: "t" })).body).toEqual(diff);
  expect((await get("/api/tasks/path", { taskId: "t" })).body).toMatchObject({ path });
  await expect(s.api.tasks.diff("t", { tenant: "other" })).rejects.toMatchObject({ code: "not_found" });

  const { databaseUrl, schema } = s.kit.options;
  await using far = await createMoorline({ databaseUrl, schema, host: "far", supervise: false });
  const elsewhere = { code: "unavailable", message: expect.stringContaining(`on the machine ${host}, at ${path}`) };
  await expect(far.tasks.path("t")).rejects.toMatchObject(elsewhere);
  await expect(far.tasks.diff("t")).rejects.toMatchObject(elsewhere);
});

test("a checkout that is not there says why", async () => {
  const s = await scenario();
  await s.start({ taskId: "plain" });
  await expect(s.api.tasks.path("plain")).rejects.toMatchObject(refused("not_found", /has no checkout/));

  const { id } = await finished(s);
  s.provider.patches.set(id, "patch\n");
  expect(await s.api.tasks.diff("t")).toMatchObject({ patch: "patch\n" });
  await expect(s.api.tasks.path("t")).rejects.toMatchObject(refused("unsupported", /no path/));
  await s.advance("1 day");
  await expect(s.api.tasks.diff("t")).rejects.toMatchObject(refused("not_found", new RegExp(`reopen ${id}`)));

  s.provider.faults.fail("prepare", "storage_pending");
  await s.start({ ...inApp, taskId: "early" });
  await expect(s.api.tasks.diff("early")).rejects.toMatchObject(refused("busy", /not made yet/));
});

test("a provider that lacks the operation, or is disabled, is not asked", async () => {
  const s = await withContract({ diff: false });
  await finished(s);
  await expect(s.api.tasks.diff("t")).rejects.toMatchObject(refused("unsupported", /cannot show a change/));
  await enable(s, false);
  await expect(s.api.tasks.diff("t")).rejects.toMatchObject(refused("unavailable", /disabled/));
  expect(s.provider.calls.map(({ operation }) => operation)).not.toContain("diff");
});
