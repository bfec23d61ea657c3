import { describe, expect, test } from "vitest";
import { always, callsOf, refusal, type Scenario, scenario } from "../runs/scenario.ts";
import { finished, inApp, removed } from "./checkout.ts";

const discard = (s: Scenario, id: string, more = {}) => s.settled(s.api.discard({ kind: "workspace", id, ...more }));

async function kept(s: Scenario) {
  const left = await finished(s);
  Object.assign(left.checkout, { dirty: true, fingerprint: "one edit" });
  await s.advance("1 day");
  return left;
}

const stuckStates: [string, (s: Scenario) => Promise<string>][] = [
  [
    "reserved",
    async (s) => {
      s.provider.faults.loseReply("prepare", always);
      const run = await s.start(inApp);
      await s.cancel(run);
      return (await s.workspaceOf(run)).id;
    },
  ],
  [
    "restoring",
    async (s) => {
      const id = await removed(s);
      s.provider.faults.loseReply("prepare", always);
      await s.settled(s.api.reopen({ kind: "workspace", id }));
      return id;
    },
  ],
  [
    "unable to be reused",
    async (s) => {
      const { id } = await finished(s);
      s.provider.faults.fail("prepare", "binding_mismatch", always);
      await s.start(inApp);
      return id;
    },
  ],
  [
    "unable to be inspected",
    (s) => {
      s.provider.faults.fail("inspect", "binding_mismatch", always);
      return removed(s);
    },
  ],
  [
    "unable to be removed",
    (s) => {
      s.provider.faults.fail("remove", "binding_mismatch");
      return removed(s);
    },
  ],
  ["kept", async (s) => (await kept(s)).id],
];

describe.for(stuckStates)("a workspace that is %s", ([, stick]) => {
  test.for(["blindly", "as seen"])("is ended by a discard made %s", async (how) => {
    const s = await scenario();
    const id = await stick(s);
    const { wait, actions, seen } = await s.workspace(id);
    expect([wait?.stuck, actions.includes("discard")]).toEqual([true, true]);
    await discard(s, id, how === "as seen" ? { seen } : {});
    expect(await s.workspace(id)).toMatchObject({ status: "removed", wait: null });
    expect(s.provider.checkouts.size).toBe(0);
  });
});

test("a provider that names nothing still shows that work is at stake, and one that fails says so", async () => {
  const s = await scenario();
  const { id, checkout } = await finished(s);
  const look = () => s.api.stakes({ kind: "workspace", id });
  Object.assign(checkout, { dirty: true, head: "abc", mergedIntoBase: false, remotelyRecoverable: false });
  const notes = [expect.stringContaining("uncommitted changes")];
  expect(await look()).toMatchObject({ files: [], notes, commits: [{ hash: "abc", subject: null }] });
  checkout.risks = Array.from({ length: 130 }, (_, n) => ({ code: "untracked", subject: `${n}` }));
  expect(await look()).toMatchObject({ files: { length: 100 }, moreFiles: 30 });

  s.provider.faults.fail("inspect", "binding_mismatch", always);
  const { unseen, seen } = await look();
  expect(unseen).toContain("the workspace provider failed");
  await discard(s, id, { seen });
  expect(await s.workspace(id)).toMatchObject({ status: "removed" });
});

test("one that the provider will not delete can be written off, and the journal says what was left where", async () => {
  const s = await scenario();
  const { id } = await kept(s);
  s.provider.faults.fail("remove", "read_only", always);
  await discard(s, id);
  expect((await s.workspace(id)).wait?.reason).toContain(`"moorline discard workspace ${id} --write-off"`);

  await discard(s, id, { writeOff: true });
  expect(await s.workspace(id)).toMatchObject({ status: "removed", wait: null });
  const left = { provider: "fake", binding: `${id}.1`, branch: `moorline/${id}` };
  expect((await s.journal("workspace", id)).at(-1)).toMatchObject({ event: "write_off", detail: { left } });
  await s.advance("1 day");
  expect(callsOf(s.provider, "remove")).toHaveLength(1);
  expect(await discard(s, id)).toMatchObject({ unchanged: true });
});

test("one that a run works in is neither discarded nor written off", async () => {
  const s = await scenario();
  const { id } = await s.workspaceOf(await s.start(inApp));
  for (const writeOff of [false, true]) expect(await refusal(discard(s, id, { writeOff }))).toMatch(/^in_use: /);
});

describe("a discard of what was seen", () => {
  test("is refused once it has been discarded elsewhere, and a new run has worked in it", async () => {
    const s = await scenario();
    const { id } = await kept(s);
    const { seen } = await s.workspace(id);
    await discard(s, id);
    await kept(s);
    expect(await refusal(discard(s, id, { seen }))).toMatch(/^conflict: .*has changed since you looked/);
    expect(s.provider.checkouts.get(id)).toMatchObject({ dirty: true });
  });

  test("outlasts a recheck that finds nothing new", async () => {
    const s = await scenario();
    const { id } = await kept(s);
    const { seen } = await s.workspace(id);
    await s.advance("1 day");
    expect(await discard(s, id, { seen })).toMatchObject({ status: expect.stringMatching(/^remov/) });
  });

  test("is refused if a fresh look finds more, which is then shown", async () => {
    const s = await scenario();
    const { id, checkout } = await kept(s);
    const { seen } = await s.workspace(id);
    checkout.fingerprint = "two edits";
    expect(await refusal(discard(s, id, { seen }))).toMatch(/^conflict: .*holds more than was shown/);
    expect(callsOf(s.provider, "remove")).toEqual([]);
    await discard(s, id, { seen: (await s.workspace(id)).seen });
    expect(s.provider.checkouts.size).toBe(0);
  });

  test("loses nothing if nothing had been shown", async () => {
    const s = await scenario();
    const { id } = await s.workspaceOf(await s.finish(inApp, { verdict: "needs_review" }));
    Object.assign(s.provider.checkouts.get(id)!, { untracked: true, risks: [{ code: "untracked", subject: "notes" }] });
    expect(await refusal(discard(s, id, { seen: (await s.workspace(id)).seen }))).toMatch(/^conflict: .*notes/);
    await discard(s, id, { seen: (await s.workspace(id)).seen });
    expect(s.provider.checkouts.size).toBe(0);
  });

  test("is refused if the fresh look fails, and is made void by a run that comes during it", async () => {
    const s = await scenario();
    const { id } = await kept(s);
    s.provider.faults.fail("inspect", "remote_incomplete");
    expect(await refusal(discard(s, id, { seen: (await s.workspace(id)).seen }))).toMatch(/^conflict: .*remote/);

    const looking = s.provider.faults.pause("inspect");
    const refused = refusal(discard(s, id, { seen: (await s.workspace(id)).seen }));
    await looking.reached;
    await s.start(inApp);
    expect(await refused).toMatch(/^conflict: /);
    expect(callsOf(s.provider, "remove")).toEqual([]);
  });
});

test("its age counts from when it got stuck, through every recheck", async () => {
  const s = await scenario();
  const { id } = await kept(s);
  expect((await s.workspace(id)).wait?.ageMs).toBeLessThan(3_600_000);
  await s.advance("1 day", 2);
  expect(Math.round((await s.workspace(id)).wait!.ageMs / 3_600_000)).toBe(48);
});
