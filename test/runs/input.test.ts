import { expect, test } from "vitest";
import { limits } from "../../src/limits.ts";
import { refusal, type Scenario, scenario } from "./scenario.ts";

type Row = [expected: RegExp, call: () => Promise<unknown>];

/** Each call is refused as its row says, and together they write nothing. */
async function expectRefused(s: Scenario, rows: readonly Row[]) {
  const before = await s.dump();
  for (const [expected, call] of rows) expect.soft(await refusal(call()).catch(String)).toMatch(expected);
  expect(await s.dump()).toBe(before);
}

/** The API as JavaScript sees it, with no types to catch a slip. */
function untyped(s: Scenario) {
  const start = (fields: object) => () => s.api.runs.start({ taskId: "new", ...fields });
  return {
    start,
    lease: (fields: object) => start({ leases: [{ driver: "fake", ...fields }] }),
    source: (fields: object) => () => s.api.sources.define({ sourceId: "app", ...fields }),
    monitor: (fields: object) => () => s.api.monitors.set({ taskId: "t", key: "k", notes: "n", ...fields }),
  };
}

const many = <A>(length: number, make: (n: number) => A) => Array.from({ length }, (_, n) => make(n));

test("a mistyped field or value is refused by name", async () => {
  const s = await scenario();
  const runId = await s.start();
  const { start, lease, source, monitor } = untyped(s);
  await expectRefused(s, [
    [/^invalid_input: .*object/, () => s.api.runs.start(undefined as never)],
    [/^invalid_input: taskId: is required/, () => s.api.runs.start({} as never)],
    [/^invalid_input: taskId: .*string/, start({ taskId: 42 })],
    [/^invalid_input: timeout: is not a known field/, start({ timeout: "1h" })],
    [/^invalid_input: disposition: .*keep_running.*stop_and_retain.*destroy/, start({ disposition: "delete" })],
    [/^invalid_input: onBusy: .*queue.*refuse/, start({ onBusy: "wait" })],
    [/^invalid_input: deadline: "90" is not a duration/, start({ deadline: "90" })],
    [/^invalid_input: deadline: /, start({ deadline: NaN })],
    [/^invalid_input: command: .*array/, start({ command: "npm test" })],
    [/^invalid_input: command: must name a program/, start({ command: [] })],
    [/^invalid_input: env: "A-B" is not a variable's name/, start({ command: ["true"], env: { "A-B": "" } })],
    [/^invalid_input: input: cannot be written as JSON/, start({ input: 1n })],
    [/^invalid_input: leases.0.polcy: is not a known field/, lease({ polcy: "ephemeral" })],
    [/^invalid_input: leases.0.policy: .*reuse_by_environment/, lease({ policy: "reuse" })],
    [/^invalid_input: leases.0.keepWarm: "always" is not a duration/, lease({ keepWarm: "always" })],
    [/^invalid_input: leases.0.driver: must be .*letters/, lease({ driver: "my driver" })],
    [/^invalid_input: verdict: .*needs_review/, () => s.complete(runId, { verdict: "success" as never })],
    [/^invalid_input: status: .*in_progress/, () => s.api.tasks.update({ taskId: "t", status: "open" as never })],
    [/^invalid_input: kind: .*workspace/, () => s.api.explain({ kind: "runs" as never, id: runId })],
    [/^invalid_input: status: a run is never done; it is queued/, () => s.api.list({ kind: "run", status: "done" })],
    [/^invalid_input: status: a run is never/, () => s.api.waitFor({ kind: "run", id: runId, status: "done" })],
    [/^invalid_input: status: is required .*in_progress/, () => s.api.waitFor({ kind: "task", id: "t" } as never)],
    [/^invalid_input: kind: .*workspace/, () => s.api.reopen({ kind: "run" as never, id: runId })],
    [/^invalid_input: cursor: /, () => s.api.list({ kind: "run", cursor: "page 2" })],
    [/^invalid_input: dry_run: is not a known field/, () => s.api.gc({ dry_run: true } as never)],
    [/^invalid_input: repository: is required/, source({ sourceId: "new" })],
    [/^invalid_input: repository: must have 1 to/, source({ repository: "  " })],
    [
      /^invalid_input: repository: must not hold a password or a token;[^@]*$/,
      source({ repository: "https://a:b@git.invalid/r" }),
    ],
    [/^invalid_input: at: .* has no offset/, monitor({ at: "2099-01-31T09:00" })],
    [/^not_found: there is no tool set_monitor; there are /, () => s.api.tools.call({ runId, name: "set_monitor" })],
  ]);
});

test("fields that contradict each other are refused", async () => {
  const s = await scenario();
  await s.start();
  const { start, monitor } = untyped(s);
  await expectRefused(s, [
    [/^invalid_input: .*need a command/, start({ env: { A: "1" } })],
    [/^invalid_input: leases: .*needs a lease/, start({ command: ["true"], leases: [] })],
    [/^invalid_input: heartbeatTimeout: is for hosted runs/, start({ command: ["true"], heartbeatTimeout: "1m" })],
    [/^invalid_input: branch: needs a sourceId/, start({ branch: "fix" })],
    [/^invalid_input: disposition: .*reusable/, start({ leases: [{ driver: "fake" }], disposition: "keep_running" })],
    [/^invalid_input: give either "at" or "in"/, monitor({})],
    [/^invalid_input: give either "at" or "in"/, monitor({ in: "1h", at: "2099-01-31T09:00Z" })],
  ]);
});

test("an operator's monitor is not accepted by a task that cannot have one", async () => {
  const s = await scenario();
  await s.api.tasks.create({ taskId: "t" });
  await expectRefused(s, [[/^not_accepted: .*; a monitor needs a task/, untyped(s).monitor({ in: "1h" })]]);
});

test("a setting is refused for a named tenant, which would not confine it", async () => {
  const s = await scenario();
  const { setRestoring, setCopiesMayAct, setProviderEnabled } = s.api.settings;
  const [off, acme] = [{ provider: "fake", enabled: false }, { tenant: "acme" }];
  const refused = /^invalid_input: tenant: .*forTenant/;
  await expectRefused(s, [
    [refused, () => setRestoring(true, acme)],
    [refused, () => setCopiesMayAct(true, acme)],
    [refused, () => setProviderEnabled(off, acme)],
    [refused, () => setProviderEnabled({ ...off, forTenant: "other" }, acme)],
  ]);
  expect(await s.api.status()).toMatchObject({ restoring: false });
});

test("an id that names nothing in the tenant is not found, by every command", async () => {
  const s = await scenario();
  const runId = await s.start();
  const { runs, tasks, tools, monitors, sources } = s.api;
  const missing = (kind: string, ...calls: Row[1][]) =>
    calls.map((call): Row => [new RegExp(`^not_found: there is no ${kind} nope$`), call]);
  await expectRefused(s, [
    ...missing(
      "run",
      ...[runs.cancel, runs.resolve, runs.input, runs.output, tools.list, tools.token].map(
        (call) => () => call("nope"),
      ),
      () => runs.heartbeat({ runId: "nope" }),
      () => s.complete("nope"),
      () => s.fail("nope"),
      () => runs.registerLease({ runId: "nope", driver: "fake", ref: "box" }),
      () => s.retry("run", "nope"),
      () => s.journal("run", "nope"),
      () => s.api.waitFor({ kind: "run", id: "nope" }),
    ),
    ...missing(
      "task",
      () => tasks.release("nope"),
      () => tasks.update({ taskId: "nope", status: "done" }),
      () => tasks.create({ taskId: "nope", parentTaskId: "nope" }),
      () => s.start({ taskId: "new", parentTaskId: "nope" }),
      () => monitors.clear({ taskId: "nope" }),
    ),
    ...missing(
      "source",
      () => sources.delete("nope"),
      () => s.start({ sourceId: "nope" }),
    ),
    ...missing(
      "workspace",
      () => s.api.reopen({ kind: "workspace", id: "nope" }),
      () => s.api.discard({ kind: "workspace", id: "nope" }),
    ),
    [/^not_found: there is no run run_/, () => runs.cancel(runId, { tenant: "acme" })],
  ]);
});

test("a refusal stays one line when what it quotes does not", async () => {
  const s = await scenario();
  const runId = await s.start();
  await expectRefused(s, [
    [/^not_found: there is no run /, () => s.cancel(`${runId}\n`)],
    [/^not_found: there is no task /, () => s.task("a\u001b[2Jb")],
    [/^invalid_input: .*is not a known field/, untyped(s).start({ "a\u001b\0b": 1 })],
  ]);
});

test("a mistyped call option is refused, and not taken for the default tenant", async () => {
  const s = await scenario();
  const start = (options: unknown) => () => s.api.runs.start({ taskId: "t" }, options as never);
  await expectRefused(s, [
    [/^invalid_input: .*tenantId/, start({ tenantId: "acme" })],
    [/^invalid_input: /, start("acme")],
    [/^invalid_input: .*tenant/, start({ tenant: null })],
    [/^invalid_input: .*tenant/, start({ tenant: "" })],
  ]);
});

test.for([
  ["NUL", "a\0b"],
  ["a lone surrogate", "a\ud800b"],
] as const)("%s is refused in ids and names, and kept in inputs and results", async ([, text]) => {
  const s = await scenario();
  const runId = await s.start({ input: { [text]: text } });
  const { start, lease, source, monitor } = untyped(s);
  const calls = [
    ...["taskId", "agent", "key", "cause", "sourceId"].map((field) => start({ [field]: text })),
    start({ command: ["echo", text] }),
    lease({ environment: text }),
    lease({ spec: { image: text } }),
    lease({ spec: { [text]: 1 } }),
    source({ description: text }),
    source({ disposable: [text] }),
    monitor({ in: "1h", notes: text }),
    () => s.task(text),
    () => s.api.runs.heartbeat({ runId, session: text }),
    () => s.api.status({ tenant: text }),
  ];
  await expectRefused(
    s,
    calls.map((call) => [/^invalid_input: \S+: must not hold NUL or a lone surrogate$/, call]),
  );
  await s.complete(runId, { output: text });
  expect([await s.api.runs.input(runId), await s.api.runs.output(runId)]).toEqual([{ [text]: text }, text]);
});

test("an id is kept exactly, whatever else it holds", async () => {
  const s = await scenario();
  for (const taskId of ["'; drop table x; --", "__proto__", '{"a", \\u0000}', "$1 %_", "../é 🚢", "🚢".repeat(240)]) {
    const runId = await s.finish({ taskId, key: taskId, sourceId: "app", leases: [{ driver: "fake" }] });
    expect(await s.task(taskId)).toMatchObject({ id: taskId, status: "done", runs: [{ id: runId }] });
    expect((await s.api.list({ kind: "task", prefix: taskId })).items).toMatchObject([{ id: taskId }]);
  }
});

test("each size is taken at its limit, and refused one past it", async () => {
  const s = await scenario({ supervise: false });
  const runId = await s.start();
  const { start, lease, source } = untyped(s);
  const x = (length: number) => "x".repeat(length);
  const wrapped = (name: string) => JSON.stringify({ [name]: "" }).length;
  const table: [field: string, limit: number, call: (size: number) => Promise<unknown>][] = [
    ["taskId", limits.idCharsMax, (n) => start({ taskId: x(n) })()],
    ["tenant", limits.tenantCharsMax, (n) => s.api.status({ tenant: x(n) })],
    ["description", limits.lineCharsMax, (n) => source({ description: x(n) })()],
    ["disposable", limits.disposableGlobsMax, (n) => source({ disposable: many(n, String) })()],
    ["input", limits.payloadBytesMax, (n) => start({ input: x(n - wrapped("input")) })()],
    ["output", limits.payloadBytesMax, (n) => s.complete(runId, { output: x(n - wrapped("output")) })],
    ["command", limits.commandPartsMax, (n) => start({ command: many(n, String) })()],
    ["leases", limits.leasesPerRunMax, (n) => start({ leases: many(n, () => ({ driver: "fake" })) })()],
    ["spec", limits.specBytesMax, (n) => lease({ spec: { a: x(n - wrapped("a")) } })()],
    ["retries", limits.retriesMax, (retries) => start({ retries })()],
    ["limit", limits.pageSizeMax, (limit) => s.api.list({ kind: "run", limit })],
  ];
  for (const [field, limit, call] of table) {
    expect
      .soft(await refusal(call(limit + 1)))
      .toMatch(new RegExp(`^(invalid_input|limit_exceeded): \\S*${field}: .*${limit}`));
    await call(limit);
  }
});

test("a run's leases are limited, counting those that are registered", async () => {
  const s = await scenario();
  const runId = await s.start({ leases: many(limits.leasesPerRunMax - 1, () => ({ driver: "fake" })) });
  const register = (ref: string) => s.api.runs.registerLease({ runId, driver: "fake", ref });
  await register("last");
  await expectRefused(s, [[/^limit_exceeded: a run may have at most 16 leases/, () => register("extra")]]);
});

test("a task's queue is limited, though a start that is in it can still be replayed", async () => {
  const s = await scenario();
  const start = (n: number) => s.api.runs.start({ taskId: "t", key: `k${n}` });
  for (let n = 0; n <= limits.queuedRunsMax; n++) await start(n);
  expect(await refusal(start(-1))).toBe("limit_exceeded: task t already has 200 runs queued");
  expect(await start(1)).toMatchObject({ replayed: true });
});
