// Prints the figures in docs/agents.md. Usage: node test/runner/measure.ts [src|dist]
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Runner, TurnIdentity } from "../../src/machines/run/runner.ts";
import type { Runners, Turn } from "../../src/runner/runners.ts";

const tree = resolve(process.argv[2] ?? "src");
const extension = tree.endsWith("src") ? "ts" : "js";
const { runners } = (await import(`${tree}/runner/client/index.${extension}`)) as { runners: Runners };
const signal = AbortSignal.timeout(120_000);
const root = mkdtempSync(join(tmpdir(), "moorline-measure-"));
const samples = new Map<string, number[]>();
const note = (name: string, value: number) => samples.set(name, [...(samples.get(name) ?? []), value]);

function identity(turn: number): TurnIdentity {
  return { tenant: "t", agent: "a", task: "t", run: `run${turn}`, turn, runner: "r", lease: "l" };
}

function turn(number: number, acp: boolean): Turn {
  const command = acp ? [process.execPath, `${tree}/demo/agent.${extension}`] : ["sleep", "60"];
  return {
    identity: identity(number),
    launch: { command, env: {}, cwd: root },
    acp: acp ? { prompt: "say hello", permissions: "deny", session: null, keepWarm: true } : null,
    logPath: join(root, "log"),
    deadlineInMs: null,
    noProgressMs: null,
    lingerMs: 10_000,
    // Opens the relay. Nothing calls it.
    tools: { url: "http://127.0.0.1/unused", token: "unused" },
  };
}

async function complete(runner: Runner, next: Turn): Promise<void> {
  await runners.begin(runner, next, signal);
  let news = await runners.watch(runner, next.identity.run, null, signal);
  if (news.type === "checkpoint")
    news = await runners.watch(runner, next.identity.run, news.checkpoint.session, signal);
  if (news.type !== "exited" || !news.exit.warm) throw new Error(JSON.stringify(news));
}

async function noteMemory(name: string, runner: Runner): Promise<void> {
  await sleep(1000);
  note(name, (Number(String(execFileSync("ps", ["-o", "rss=", "-p", String(runner.process.pid)]))) * 1024) / 1e6);
}

for (let round = 0; round < 5; round++) {
  const plain = await runners.spawn({ directory: join(root, `plain${round}`), identity: identity(1) }, signal);
  await runners.begin(plain, turn(1, false), signal);
  await noteMemory("idle, plain command (MB)", plain);
  await runners.terminate(plain, "run1", signal);

  const coldAt = performance.now();
  const runner = await runners.spawn({ directory: join(root, `acp${round}`), identity: identity(1) }, signal);
  await complete(runner, turn(1, true));
  const warmAt = performance.now();
  const receipt = await runners.attach(runner, identity(1), identity(2), signal);
  await runners.activate(runner, receipt, signal);
  await runners.confirm(runner, receipt, signal);
  await complete(runner, turn(2, true));
  note("cold turn (ms)", warmAt - coldAt);
  note("warm turn (ms)", performance.now() - warmAt);
  await noteMemory("idle, warm ACP agent (MB)", runner);
  await runners.terminate(runner, "run2", signal);
}
rmSync(root, { recursive: true });

for (const [name, values] of samples) {
  const [min, , median, , max] = values.sort((a, b) => a - b).map(Math.round);
  console.log(`${name}: median ${median}, from ${min} to ${max}`);
}
