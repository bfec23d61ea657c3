import { describe, expect } from "vitest";
import { runnerLimits } from "../../src/limits.ts";
import { gone, identity, test } from "./rig.ts";
import { calls, finishes, nextRun, requests, type Step, says, scripted } from "./scripted.ts";

const followUp = "the follow-up";
const fails = (code: number, message: string, data?: object): Step[] => [{ error: { code, message, data } }];
const noLogin = fails(-32000, "Authentication required");

describe.concurrent("a session", () => {
  test("is continued by a later run in a new process, which sends only what is new", async ({ rig }) => {
    const first = await rig.start(rig.prompt("say first"));
    const { checkpoint } = await rig.ended(first);
    await gone(first.process);
    const acp = { continues: checkpoint?.session, followUp: "history" };
    const later = await rig.ended(await rig.start(rig.prompt("say first", acp, { identity: identity("b") })), "b");
    expect(later.exit.answer).toBe("turn 1: say first\nturn 2: history");
    expect(later.checkpoint?.session).toBe(checkpoint?.session);
    expect(later.checkpoint).not.toHaveProperty("lostSession");
  });

  test.for([
    [{ continues: "old" }, fails(-32603, "Internal error", { details: "no rollout found" })],
    [{ session: "old" }, fails(-32002, "Resource not found")],
  ] as const)("that is lost, of %j, is replaced, and only that run says so", async ([acp, reply], { rig }) => {
    const script = { replies: { "session/resume": [reply] } };
    const runner = await rig.start(scripted(rig, script, { ...acp, followUp, keepWarm: true }));
    expect((await rig.ended(runner)).checkpoint).toMatchObject({ session: "new", lostSession: "agent_lost_it" });
    expect(rig.log()).toContain("no longer has its earlier session");
    expect((await nextRun(rig, runner, { followUp })).checkpoint).not.toHaveProperty("lostSession");
    const prompts = ["session/prompt the prompt", `session/prompt ${followUp}`];
    expect(requests(rig)).toEqual(["session/resume", "session/new", ...prompts]);
  });

  test("is new for an agent that cannot continue one", async ({ rig }) => {
    const turn = scripted(rig, { about: { agentCapabilities: {} } }, { continues: "old", followUp });
    expect((await rig.ended(await rig.start(turn))).checkpoint?.lostSession).toBe("agent_cannot_resume");
    expect(requests(rig)).toEqual(["session/new", "session/prompt the prompt"]);
  });

  test("is not given up for want of a login", async ({ rig }) => {
    const exit = await rig.run(scripted(rig, { replies: { "session/resume": [noLogin] } }, { continues: "old" }));
    expect([exit.reason, requests(rig)]).toEqual(["login_required", ["session/resume"]]);
  });
});

describe.concurrent("a turn's results", () => {
  const spends = (amount: number): Step[] => [
    { update: { sessionUpdate: "usage_update", used: 1, size: 9, cost: { amount, currency: "USD" } } },
    { result: { usage: { inputTokens: 200, outputTokens: 20, cachedReadTokens: 5, totalTokens: 225 } } },
  ];

  test("are its last message, masked across chunks, and its own share of the cost", async ({ rig }) => {
    const first = [
      says("Looking."),
      calls("r"),
      finishes("r"),
      says("A warning."),
      says("It is hunt", "m0"),
      says("er2."),
      ...spends(0.1),
    ];
    const second = [says("Not this.", "m1"), says("x".repeat(1 << 20), "m2"), ...spends(0.3)];
    const script = { replies: { "session/prompt": [first, second] } };
    const runner = await rig.start(scripted(rig, script, { keepWarm: true }, { secrets: ["hunter2"] }));
    const tokens = { inputTokens: 200, outputTokens: 20, cachedTokens: 5, totalTokens: 225 };
    const { exit } = await rig.ended(runner);
    expect([exit.answer, exit.usage]).toEqual(["It is ***.", { ...tokens, cost: { amount: 0.1, currency: "USD" } }]);

    const next = (await nextRun(rig, runner)).exit;
    expect(next.usage?.cost?.amount).toBe(0.2);
    expect(next.answer?.replace("x".repeat(runnerLimits.answerCharsMax), "")).toMatch(/^… \[\d+ more characters\]$/);
    expect(rig.files()["journal.json"]).not.toContain("It is");
  });

  test("have no cost when the session's earlier total is unknown", async ({ rig }) => {
    const exit = await rig.run(scripted(rig, { prompt: spends(7) }, { continues: "old" }));
    expect(exit.usage).toMatchObject({ totalTokens: 225, cost: null });
  });

  test("leave out counts that are no numbers", async ({ rig }) => {
    const exit = await rig.run(
      scripted(rig, { prompt: [{ result: { usage: { inputTokens: "1", outputTokens: 1 } } }] }),
    );
    expect([exit.reason, exit.usage]).toEqual(["turn_ended", undefined]);
  });
});

describe.concurrent("a failure", () => {
  const broken = {
    update: { sessionUpdate: "session_info_update", _meta: { codex: { threadStatus: { type: "systemError" } } } },
  };
  const apiError = (words: string) => fails(-32603, `Internal error: ${words}`, { errorName: "APIError" });

  test.for([
    ["claude", "login_required", noLogin],
    ["claude", "rate_limited", fails(-32603, "Internal error", { errorKind: "rate_limit" })],
    ["claude", "model_error", fails(-32603, "Internal error", { errorKind: "server_error" })],
    ["claude", "agent_error", fails(-32603, "Internal error", { errorKind: "transport_lost" })],
    ["codex", "login_required", [broken, says("Missing environment variable: `OPENAI_API_KEY`.")]],
    ["codex", "rate_limited", [broken, says("exceeded retry limit, last status: 429 Too Many Requests")]],
    ["codex", "model_error", [says("About the quota:"), broken, says("We are experiencing high demand.")]],
    ["gemini", "login_required", fails(401, "{}")],
    ["gemini", "rate_limited", fails(429, "Slow down")],
    ["gemini", "model_error", fails(500, "{}")],
    ["opencode", "login_required", apiError("Invalid API key")],
    ["opencode", "rate_limited", apiError("Rate limit exceeded")],
    ["opencode", "model_error", apiError("Internal server error")],
  ] as const)("of %s is told as %s", async ([as, reason, prompt], { rig }) => {
    const exit = await rig.run(scripted(rig, { as, prompt }, { keepWarm: true }));
    expect([exit.reason, exit.warm, exit.answer]).toEqual([reason, false, undefined]);
  });

  const person = { id: "oauth-personal", name: "Log in" };
  const key = { id: "key", name: "Key", _meta: { "api-key": {} } };
  const [made, login, prompt] = ["session/new", "authenticate key", "session/prompt the prompt"];

  test.for([
    ["logs in with a key", [person, key], { [made]: [noLogin] }, "turn_ended", [made, login, made, prompt]],
    ["does so for a prompt", [key], { "session/prompt": [noLogin] }, "turn_ended", [made, prompt, login, prompt]],
    ["repeats no work", [key], { "session/prompt": [[calls("c"), ...noLogin]] }, "login_required", [made, prompt]],
    ["tries once", [key], { [made]: [noLogin, noLogin] }, "login_required", [made, login, made]],
    ["has no key", [key], { [made]: [noLogin], authenticate: [fails(-32603, "No")] }, "login_required", [made, login]],
    ["waits for no person", [person], { [made]: [noLogin] }, "login_required", [made]],
  ] as const)("for want of a login: %s", async ([, authMethods, replies, reason, sent], { rig }) => {
    const exit = await rig.run(scripted(rig, { about: { authMethods }, replies }));
    expect([exit.reason, requests(rig)]).toEqual([reason, sent]);
  });
});
