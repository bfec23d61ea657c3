import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { localDriver } from "../../src/drivers/local.ts";
import { type FakeDriver, fakeDriver, fakeProvider, pathConformance } from "../../src/testing/index.ts";

vi.setConfig({ testTimeout: 300_000 });

function runCase(options: Parameters<typeof pathConformance>[0], title: RegExp): Promise<void> {
  const found = pathConformance({ databaseUrl: inject("postgresUrl"), ...options }).find(({ name }) =>
    title.test(name),
  );
  return found?.run() ?? Promise.reject(new Error(`no case is named ${title}`));
}

test("the lease's paths pass on a real driver, and leave none of its resources", async () => {
  const directory = await mkdtemp(join(tmpdir(), "moorline-paths-"));
  onTestFinished(() => rm(directory, { recursive: true, force: true }));
  const driver = localDriver({ directory });
  await runCase({ machines: ["lease"], driver: () => driver, atOnce: 30 }, /crash after/);
  expect(await driver.list({ labels: {}, signal: new AbortController().signal })).toEqual([]);
});

test("a driver that says it has destroyed what it has not is caught, and the path is named", async () => {
  const driver = (): FakeDriver => ({ ...fakeDriver(), destroy: async () => "destroyed" });
  await expect(runCase({ machines: ["lease"], driver }, /machine$/)).rejects.toThrow(
    /\nThe path so far:\n {2}a .*lease.* -> /,
  );
});

test("a provider that cannot be asked twice is caught by a crash, with its own error as the cause", async () => {
  const provider = () => {
    const fake = fakeProvider();
    const prepare: typeof fake.prepare = async (request, signal) => {
      if (fake.checkouts.has(request.workspace)) throw new Error("it exists already");
      return fake.prepare(request, signal);
    };
    return { ...fake, prepare };
  };
  await expect(runCase({ machines: ["workspace"], provider }, /crash after/)).rejects.toMatchObject({
    message: expect.stringContaining("prepare.failed"),
    cause: { message: "it exists already" },
  });
});

test("a hook that throws is caught", async () => {
  const hooks = { onRunEnded: () => Promise.reject(new Error("no such run")) };
  await expect(runCase({ machines: ["errand"], hooks }, /machine$/)).rejects.toMatchObject({
    cause: { message: "no such run" },
  });
});

test("a machine that does not exist is refused by name", () => {
  expect(() => pathConformance({ machines: ["leases" as never] })).toThrow("there is no leases; there are task, run");
});
