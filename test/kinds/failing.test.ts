import * as Effect from "effect/Effect";
import { expect, test } from "vitest";
import { assign } from "xstate";
import { limits } from "../../src/limits.ts";
import { makePreview } from "./preview.ts";
import { dump, open, sharedKit, untyped } from "./support.ts";

const secret = "token=hunter2";
const failure = Object.assign(new RangeError(secret), { code: "E_QUOTA" });
const preview = makePreview({ timeout: 200 });
const healthy = makePreview({ name: "healthy" });
let isMended = false;
const careful = untyped(
  {
    states: {
      a: {
        entry: "go",
        on: { "go.done": "b", "go.error": { target: "failed", actions: assign(({ event }) => event) } },
      },
      failed: { tags: "stuck", on: { retry: "a" } },
      b: {},
    },
  },
  { name: "careful", effects: { go: () => (isMended ? Effect.void : Effect.fail(failure)) } },
);
const reported: unknown[] = [];
const kit = await sharedKit({
  kinds: [preview.kind, healthy.kind, careful],
  hooks: { onError: (error) => void reported.push(error) },
});
const { moorline } = kit;

const faults: Record<string, [script: () => unknown, said: RegExp]> = {
  throws: [
    () => {
      throw failure;
    },
    /its effect deploy failed \(RangeError E_QUOTA\)/,
  ],
  rejects: [() => Promise.reject(secret), /its effect deploy failed/],
  dies: [() => Effect.die(failure), /RangeError E_QUOTA/],
  hangs: [() => new Promise(() => {}), /deploy failed \(.*Timeout/],
  "will not be interrupted": [() => Effect.uninterruptible(Effect.never), /deploy failed \(.*Timeout/],
  "is not JSON": [async () => ({ url: secret, size: 1n }), /output of deploy: cannot be written as JSON/],
  "holds NUL": [async () => ({ url: `${secret}\0` }), /output of deploy: must not hold NUL/],
  "is huge": [async () => ({ url: secret.repeat(limits.ownJsonCharsMax) }), /output of deploy: is over the limit/],
  "breaks the context": [async () => ({ url: 404 }), /context\.url/],
};

test("an effect that goes wrong disturbs no other kind, shows as stuck without its text, and can be retried", async () => {
  for (const [id, [script]] of Object.entries(faults)) {
    preview.scripts.set(id, script as never);
    await open(moorline, preview.kind, id);
  }
  await moorline.waitFor({ ...(await open(moorline, healthy.kind, "well")), status: "live" });
  await kit.quiet();
  for (const [id, [, said]] of Object.entries(faults)) {
    const { wait, actions } = await moorline.explain({ kind: preview.kind, id });
    expect(wait, id).toMatchObject({ stuck: true, reason: expect.stringMatching(said) });
    expect(wait?.fix).toMatch(/^moorline retry preview /);
    expect(actions).toContain("retry");
  }
  expect(preview.callsTo("hangs")[0]?.signal.aborted).toBe(true);
  expect(await dump(kit)).not.toContain("hunter2");
  expect(reported).toContain(failure);

  for (const id of Object.keys(faults)) {
    preview.scripts.delete(id);
    // On a slow machine its own backoff may get there first.
    await moorline
      .retry({ kind: preview.kind, id })
      .catch((error) => expect(error.message).toMatch(/is (live|deploying)/));
    await moorline.waitFor({ kind: preview.kind, id, status: "live" });
    expect(preview.callsTo(id).at(-1), id).toMatchObject({ isRepeat: true });
  }
  expect((await moorline.status()).stuck).toEqual([]);
});

test("one that keeps throwing is parked, and can be discarded", async () => {
  preview.scripts.set("parked", () => Promise.reject(failure));
  const target = await open(moorline, preview.kind, "parked");
  for (let strikes = 0; strikes <= limits.strikesMax; strikes++) await kit.advance("5m");
  expect(preview.callsTo("parked")).toHaveLength(limits.strikesMax);
  expect((await moorline.explain(target)).wait?.reason).toMatch(/^it is parked/);
  expect(await moorline.discard(target)).toMatchObject({ status: "removed" });
  await kit.quiet();
  expect((await moorline.status()).stuck).toEqual([]);
});

test("a state that takes the error is given its class and code, and its stuck tag offers a retry", async () => {
  const target = { kind: careful, id: "c" };
  await moorline.create(target);
  expect(await moorline.waitFor({ ...target, status: "failed" })).toMatchObject({
    context: { reason: "RangeError E_QUOTA" },
    wait: { stuck: true, fix: "moorline retry careful c" },
  });
  expect((await moorline.list({ kind: careful, stuck: true })).items).toMatchObject([{ id: "c" }]);
  expect(await dump(kit)).not.toContain("hunter2");
  isMended = true;
  await moorline.retry(target);
  expect(await moorline.waitFor({ ...target, status: "b" })).toMatchObject({ wait: null });
});
