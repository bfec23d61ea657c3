import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { handoverId } from "../../src/machines/handover/agreement.ts";
import { RunnerGone } from "../../src/runner/runners.ts";
import { CallFailed, localOutput, type Output } from "../../src/sandbox/index.ts";
import { eventually, exampleAgent, identity, signal } from "../runner/rig.ts";
import { ended, logged, openSite, spawn, start, turnOf, waitFor, waiting, withNode20 } from "./site.ts";

const acp = (prompt: string) => ({ prompt, permissions: "ask", session: null, keepWarm: true }) as const;

test("on Node 20.9 a command runs with the image's variables, its secrets and its signals, through one exec", async () => {
  const { box, use, log, running } = await openSite({ env: { ...withNode20().env, IMAGE: "base", KEY: "image's" } });
  const script = `node -v; echo "$IMAGE $KEY \${#KEY} $PWD"; cat "$MOORLINE_SIGNALS"; ${waitFor("go")}; exit 3`;
  const runner = await use(async (sandbox) => {
    expect(sandbox.home).toBe(box.home);
    const launch = { command: ["sh", "-c", script], env: { KEY: "very-secret" }, cwd: sandbox.home };
    const started = await start(sandbox, [], { launch, secrets: ["very-secret"], signals: [{ n: 1 }] });
    expect(started.program).toEqual(await sandbox.runners.program());
    expect(await spawn(sandbox)).toEqual(started);
    await logged(sandbox, "}]");
    return started;
  });
  expect(running(".cjs\0runner")).toHaveLength(1);
  expect(running("very-secret")).toEqual([]);
  writeFileSync(join(box.home, "go"), "");
  await use(async (sandbox) => {
    expect(await ended(sandbox, runner)).toMatchObject({ reason: "exited", code: 3 });
    expect(() => execFileSync("grep", ["-rq", "very-secret", box.path])).toThrow();
    await sandbox.runners.clear(runner);
  });
  expect(log()).toBe(`v20.9.0\nbase *** 11 ${box.home}\n[{"n":1}]`);
  expect(existsSync(runner.directory)).toBe(false);
  expect(box.commands).toHaveLength(1);
});

test("on Node 20.9 an agent asks for approval, stays warm, and is handed over by another node", async () => {
  const { use, node, log } = await openSite(withNode20());
  const [a, b] = [identity("a"), identity("b", 2)];
  const runner = await use(async (sandbox) => {
    const started = await start(sandbox, exampleAgent, { acp: acp("edit file text\npid") });
    const first = await sandbox.runners.watch(started, "a", null, signal);
    const session = first.type === "checkpoint" ? first.checkpoint.session : null;
    const asked = await sandbox.runners.watch(started, "a", session, signal);
    expect(asked).toMatchObject({ type: "approval", request: { title: "Edit file" } });
    const approval = { id: (asked.type === "approval" && asked.request?.id) || "", answer: "approved" } as const;
    expect(await sandbox.runners.watch(started, "a", session, signal, approval)).toMatchObject({
      exit: { reason: "turn_ended", warm: true, answer: expect.stringContaining("edited file") },
    });
    return started;
  });
  await node()(
    async (sandbox) => {
      const { runners } = sandbox;
      const turn = turnOf(sandbox, exampleAgent, { identity: b, acp: acp("pid") });
      const agreement = await runners.attach(runner, a, b, signal);
      await expect(runners.begin(runner, turn, signal)).rejects.toBeInstanceOf(CallFailed);
      await runners.activate(runner, agreement, signal);
      expect(await runners.confirm(runner, agreement, signal)).toBe(handoverId(agreement));
      expect((await runners.readHandover(runner)).record?.handover).toEqual({ receipt: agreement, phase: "confirmed" });
      await runners.begin(runner, turn, signal);
      await ended(sandbox, runner, "b");
      expect(await runners.terminate(runner, "b", signal)).toEqual({ survivors: [] });
      await expect(runners.authenticate(runner, signal)).rejects.toBeInstanceOf(RunnerGone);
    },
    { holder: "run/b", generation: 2 },
  );
  expect(log("b")).toMatch(/^pid \d+\n$/);
  expect(log("a")).toContain(log("b"));
});

test("an agent is not told that it is in the porter's directory, nor how the porter knows its place", async () => {
  const { use, log } = await openSite();
  const launch = { command: ["env"], env: {}, cwd: "/" };
  await use(async (sandbox) => ended(sandbox, await start(sandbox, [], { launch })));
  expect(log()).toMatch(/^HOME=/m);
  expect(log()).not.toMatch(/^(PWD|MOORLINE_IN_SANDBOX)=/m);
});

test.for(["here", "in a sandbox"])("output %s is read by offset, byte for byte", async (place) => {
  const { box, use } = await openSite();
  const [path, pipe, bytes] = [join(box.home, "file"), join(box.home, "pipe"), randomBytes(3 << 20)];
  const check = async (output: Output) => {
    expect(await output.read(path, 0, 10, signal)).toHaveLength(0);
    const grown = output.grown(path, 5, signal);
    writeFileSync(path, bytes);
    await grown;
    expect(bytes.subarray(7).equals(await output.read(path, 7, 4 << 20, signal))).toBe(true);
    expect(bytes.subarray(1, 4).equals(await output.read(path, 1, 3, signal))).toBe(true);
    const giveUp = new AbortController();
    const never = output.grown(path, bytes.length, giveUp.signal);
    await output.remove(path);
    await output.remove(path);
    giveUp.abort(new Error("enough"));
    await expect(never).rejects.toThrow("enough");
    expect(existsSync(path)).toBe(false);
    execFileSync("mkfifo", [pipe]);
    expect(await output.read(pipe, 0, 10, signal)).toHaveLength(0);
  };
  await (place === "here" ? check(localOutput) : use(({ output }) => check(output)));
});

test("uses share one porter, which outlasts the signal of the first and leaves when idle", async () => {
  const { box, node, running } = await openSite();
  const use = node({ idleMs: 100 });
  const first = new AbortController();
  const abandoned = use(waiting(), { signal: first.signal });
  const second = use(async (sandbox) => ended(sandbox, await start(sandbox, "true")));
  first.abort(new Error("claim lost"));
  await expect(abandoned).rejects.toThrow("claim lost");
  expect((await second).code).toBe(0);
  expect(box.commands).toHaveLength(1);
  await eventually(() => running("moorline-porter").length === 0);
  expect(await use(async ({ home }) => home)).toBe(box.home);
  await use.close();
  expect(running("moorline-porter")).toEqual([]);
  await expect(use(waiting())).rejects.toMatchObject({ reason: "unreachable" });
});

test.for([
  ["epoch of its holder", { epoch: 6 }],
  ["generation of its lease, whoever holds that", { holder: "run/b", epoch: 1, generation: 2 }],
] as const)("a call ends, and the next is refused, once any porter has seen a later %s", async ([, later]) => {
  const { use, node } = await openSite();
  const begun = Promise.withResolvers<void>();
  const open = use(waiting(begun.resolve), { epoch: 5 }).catch((error: unknown) => error);
  await begun.promise;
  await node()(({ output }) => output.remove("nothing"), { holder: "run/other", epoch: 9 });
  await use(({ output }) => output.remove("nothing"), { epoch: 5 });

  await node()(({ output }) => output.remove("nothing"), later);
  expect(await open).toMatchObject({ reason: "superseded" });
  for (const stale of [use, node()]) {
    await expect(stale(spawn, { epoch: 5 })).rejects.toMatchObject({ reason: "superseded" });
  }
});
