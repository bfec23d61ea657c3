import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { afterAll, describe, expect } from "vitest";
import { askingEnvironment } from "../../src/runner/dialects.ts";
import { test } from "./rig.ts";
import { calls, decisions, finishes, heard, nextRun, requests, type Step, says, scripted } from "./scripted.ts";

const node = createServer((_, response) => response.end());
await once(node.listen(0, "127.0.0.1"), "listening");
afterAll(() => void node.close());
const tools = { url: `http://127.0.0.1:${(node.address() as AddressInfo).port}/mcp`, token: "made-up" };

const gemini = (server_name: string) => ({ "gemini-cli": { mcp: { server_name, tool_name: "complete_run" } } });
const codex = (toolCallId: string, rawInput: object): Step[] => [
  calls(toolCallId, { title: "moorline: complete_run", kind: "execute", rawInput }),
  { ask: [{ toolCallId, kind: "execute" }] },
];
const claudeName = "mcp__moorline__complete_run";
const ask = (toolCallId: string, call: object): Step => ({ ask: [{ toolCallId, kind: "other", ...call }] });

const attempts = {
  claude: [
    ask("ours", { name: claudeName, title: claudeName }),
    ask("shell", { name: "Bash", title: claudeName, kind: "execute" }),
    ask("other", { name: "mcp__moorline__x__complete_run" }),
  ],
  codex: [
    ...codex("ours", { server: "moorline", tool: "complete_run", arguments: {} }),
    ...codex("shell", { command: "rm x", server: "moorline", tool: "complete_run" }),
    ...codex("other", { server: "other", tool: "complete_run", arguments: { server: "moorline" } }),
  ],
  gemini: [
    ask("ours", { _meta: gemini("moorline") }),
    ask("shell", { title: "complete_run (moorline MCP Server)", kind: "execute", rawInput: gemini("moorline") }),
    ask("other", { _meta: gemini("other") }),
  ],
  opencode: [
    ask("ours", { title: "moorline_complete_run", rawInput: {} }),
    ask("shell", { title: "moorline_complete_run", kind: "execute" }),
    ask("other", { title: "moorline_complete_run", rawInput: { query: "moorline_complete_run" } }),
  ],
  stranger: [
    ask("ours", { name: claudeName }),
    ask("shell", { title: claudeName }),
    ask("other", { title: "moorline_complete_run" }),
  ],
};

const select = (id: string, ...values: string[]) => ({
  id,
  name: id,
  category: id,
  type: "select",
  currentValue: values[0],
  options: values.map((value) => ({ value, name: value })),
});
const offers = {
  claude: { configOptions: [select("mode", "auto", "default", "plan"), select("model", "opus", "haiku")] },
  codex: {
    configOptions: [
      select("mode", "agent", "read-only", "workspace-write"),
      select("collaboration_mode", "default", "plan"),
    ],
  },
  gemini: {
    modes: { currentModeId: "yolo", availableModes: ["default", "yolo", "plan"].map((id) => ({ id, name: id })) },
    models: { currentModelId: "pro", availableModels: [{ modelId: "pro" }, { modelId: "flash" }] },
  },
  opencode: { configOptions: [select("mode", "plan", "build")] },
  stranger: { configOptions: [select("mode", "careful", "wild")] },
};
const offering = (as: keyof typeof offers) => ({ "session/new": [[{ result: offers[as] }]] });
const set = "session/set_config_option";

describe.concurrent("a policy", () => {
  test.for(["claude", "codex", "gemini", "opencode", "stranger"] as const)(
    "allows our tools as %s names them, and no imitation",
    async (as, { rig }) => {
      await rig.run(scripted(rig, { as, prompt: attempts[as] }, {}, { tools }));
      expect(decisions(rig)).toEqual({ ours: "allow_once", shell: "reject_once", other: "reject_once" });
    },
  );

  test("takes no server for ours in a run that has no tools", async ({ rig }) => {
    await rig.run(scripted(rig, { as: "claude", prompt: attempts.claude }));
    expect(decisions(rig).ours).toBe("reject_once");
  });

  test.for([
    ["claude", {}, [`${set} mode default`], undefined],
    ["claude", { permissions: "allow" }, [`${set} mode default`], undefined],
    ["claude", { permissions: "allow", mode: "auto" }, [`${set} mode auto`], undefined],
    ["codex", { permissions: "allow" }, [`${set} mode workspace-write`], undefined],
    ["gemini", { permissions: "allow" }, [], undefined],
    ["claude", { planning: true, model: "haiku" }, [`${set} model haiku`, `${set} mode plan`], undefined],
    ["claude", { mode: "auto" }, [`${set} mode auto`], true],
    ["codex", { planning: true }, [`${set} collaboration_mode plan`, `${set} mode read-only`], undefined],
    ["gemini", { model: "flash" }, ["session/set_model flash", "session/set_mode default"], undefined],
    ["opencode", { permissions: "allow" }, [`${set} mode build`], undefined],
    ["stranger", { permissions: "ask" }, [], true],
  ] as const)("sets %s up for %j", async ([as, acp, sent, mayNotAsk], { rig }) => {
    const { checkpoint } = await rig.ended(await rig.start(scripted(rig, { as, replies: offering(as) }, acp)));
    expect(requests(rig)).toEqual(["session/new", ...sent, "session/prompt the prompt"]);
    expect(checkpoint?.mayNotAsk).toBe(mayNotAsk);
    expect(rig.log().includes("may act without asking")).toBe(mayNotAsk === true);
  });

  test.for([[{ error: { code: -32602, message: "No" } }], [{ result: offers.claude }]])(
    "says that it may not bind when the agent answers %j to its mode",
    async (reply, { rig }) => {
      const turn = scripted(rig, { as: "claude", replies: { ...offering("claude"), [set]: [reply] } });
      expect((await rig.ended(await rig.start(turn))).checkpoint?.mayNotAsk).toBe(true);
    },
  );

  test("sets the mode again for a resumed session, and for each warm turn", async ({ rig }) => {
    const replies = { "session/resume": [[{ result: offers.claude }]] };
    const runner = await rig.start(scripted(rig, { as: "claude", replies }, { continues: "old", keepWarm: true }));
    await rig.ended(runner);
    await nextRun(rig, runner);
    const turn = [`${set} mode default`, "session/prompt the prompt"];
    expect(requests(rig)).toEqual(["session/resume", ...turn, ...turn]);
  });

  test.for([{ model: "ultra" }, { mode: "ultra" }])("sends no prompt when %j is not offered", async (acp, { rig }) => {
    const exit = await rig.run(scripted(rig, { as: "gemini", replies: offering("gemini") }, acp));
    expect([exit.reason, requests(rig)]).toEqual(["option_unsupported", ["session/new"]]);
    expect(rig.log()).toMatch(/ultra\. It offers: (pro, flash|default, yolo, plan)\./);
  });

  test("has Claude ask us while it plans, and not its classifier", async ({ rig }) => {
    await rig.run(scripted(rig, { as: "claude", replies: offering("claude") }, { planning: true }));
    const opened = heard(rig).find(({ method }) => method === "session/new");
    expect(opened?.params).toHaveProperty("_meta.claudeCode.options.settings.useAutoModeDuringPlan", false);
  });

  test("keeps a planning run from carrying out its plan, which is its answer", async ({ rig }) => {
    const prompt = [ask("go", { kind: "switch_mode", rawInput: { plan: "1. Do it" } })];
    const exit = await rig.run(scripted(rig, { as: "claude", prompt }, { planning: true, permissions: "allow" }));
    expect([exit.reason, exit.answer, decisions(rig)]).toEqual(["turn_ended", "1. Do it", { go: "reject_once" }]);
  });

  const denied = [says("I will edit."), calls("e"), ask("e", { kind: "edit" }), finishes("e", "failed")];
  const cancelled = { result: { stopReason: "cancelled" } };
  test.for([
    ["ends its turn without a word", "permission_denied", denied],
    ["calls its turn cancelled", "permission_denied", [...denied, says("Interrupted"), cancelled]],
    ["goes on", "turn_ended", [...denied, says("I could not edit, so here is the patch.")]],
    ["reports through our tools", "turn_ended", [...denied, ask("ours", { name: claudeName })]],
  ] as const)("after whose denial the agent %s gives %s", async ([, reason, prompt], { rig }) => {
    expect((await rig.run(scripted(rig, { prompt }, {}, { tools }))).reason).toBe(reason);
  });
});

test("OpenCode's asking rules come after a user's own, which are kept", () => {
  const rules = (own: string) => JSON.parse(askingEnvironment({ OPENCODE_PERMISSION: own }).OPENCODE_PERMISSION ?? "");
  const merged = rules('{"edit*": "allow", "*": "allow", "read": "deny"}');
  expect(Object.keys(merged).slice(0, 3)).toEqual(["*", "read", "edit*"]);
  expect(merged).toMatchObject({ read: "deny", "edit*": "ask" });
  expect(rules("not JSON")).toMatchObject({ "edit*": "ask" });
});
