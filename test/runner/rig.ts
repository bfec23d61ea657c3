import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test as base, vi } from "vitest";
import type { Checkpoint, Exit, ProcessIdentity, Runner, TurnIdentity } from "../../src/machines/run/runner.ts";
import { endProcesses, signal as send } from "../../src/process/end.ts";
import { liveness } from "../../src/process/identity.ts";
import { runners } from "../../src/runner/client/index.ts";
import { inFile, logChanged, readLog } from "../../src/runner/log.ts";
import type { Turn } from "../../src/runner/runners.ts";
import { seats } from "../../src/runner/state/seats.ts";
import { compileCache } from "../support/compile-cache.ts";
import { filesIn } from "../support/files-in.ts";

export const signal: AbortSignal = new AbortController().signal;
export const exampleAgent = [process.execPath, join(import.meta.dirname, "../../src/demo/agent.ts")];
export const oddAgent = (habit: string) => [process.execPath, join(import.meta.dirname, "odd-agent.mjs"), habit];

export function identity(run: string, turn = 1): TurnIdentity {
  return { tenant: "t", agent: "coder", task: "task", run, turn, runner: "runner", lease: "lease" };
}

export const eventually = (check: () => unknown) => vi.waitUntil(check, { timeout: 30_000, interval: 10 });
export const gone = (process: ProcessIdentity) => eventually(() => liveness(process) === "dead");

export async function kill(process: ProcessIdentity): Promise<void> {
  send(process, "SIGKILL");
  await gone(process);
}

/** A scratch directory with one runner's state in it, under a path too long for a socket's address. */
export class Rig {
  readonly root = mkdtempSync(join(tmpdir(), "moorline-runner-"));
  readonly directory = join(this.root, "long".repeat(30), "state");
  readonly cwd = join(this.root, "work");

  constructor() {
    mkdirSync(this.cwd);
  }

  command(command: readonly string[], change: Partial<Turn> = {}): Turn {
    const who = change.identity ?? identity("a");
    return {
      identity: who,
      launch: { command, env: { RIG: this.root, ...compileCache }, cwd: this.cwd },
      acp: null,
      logPath: this.logPath(who.run),
      deadlineInMs: null,
      noProgressMs: null,
      lingerMs: 60_000,
      tools: null,
      ...change,
    };
  }

  shell(script: string, change: Partial<Turn> = {}): Turn {
    return this.command(["sh", "-c", script], change);
  }

  prompt(prompt: string, acp: Partial<Turn["acp"]> = {}, change: Partial<Turn> = {}, agent = exampleAgent): Turn {
    return this.command(agent, {
      acp: { prompt, permissions: "deny", session: null, keepWarm: false, ...acp },
      ...change,
    });
  }

  spawn(who = identity("a")): Promise<Runner> {
    return runners.spawn({ directory: this.directory, identity: who }, signal);
  }

  async start(turn: Turn): Promise<Runner> {
    const runner = await this.spawn(turn.identity);
    await runners.begin(runner, turn, signal);
    return runner;
  }

  async ended(runner: Runner, run = "a"): Promise<{ exit: Exit; checkpoint: Checkpoint | null }> {
    for (let session: string | null = null; ; ) {
      const news = await runners.watch(runner, run, session, signal);
      if (news.type === "exited") return news;
      if (news.type !== "checkpoint") throw new Error(`The run is ${news.type}. Its log: ${this.log(run)}`);
      session = news.checkpoint.session;
    }
  }

  async run(turn: Turn): Promise<Exit> {
    return (await this.ended(await this.start(turn), turn.identity.run)).exit;
  }

  logPath(run = "a"): string {
    return join(this.root, "logs", `${run}.log`);
  }

  log(run = "a"): string {
    return existsSync(this.logPath(run)) ? readFileSync(this.logPath(run), "utf8") : "";
  }

  async logged(wanted: string, run = "a"): Promise<void> {
    for (;;) {
      const { text, nextOffset } = await readLog(inFile(this.logPath(run)), { offset: 0, limitBytes: 1 << 20 });
      if (text.includes(wanted)) return;
      await logChanged(this.logPath(run), nextOffset, signal);
    }
  }

  /** The prompts of every turn that the example agent has started in a session. */
  turns(session: string): string[] {
    const { turns } = JSON.parse(readFileSync(join(this.cwd, ".agent-sessions", `${session}.json`), "utf8"));
    return turns.map((turn: { prompt: string }) => turn.prompt);
  }

  /** The state directory, byte for byte. */
  files(): Record<string, string> {
    return filesIn(this.directory);
  }

  async dispose(): Promise<void> {
    const known = seats(this.directory).map((seat) => seat.process);
    await endProcesses({ known, marker: { name: "RIG", value: this.root } }, { graceMs: 0 });
    rmSync(this.root, { recursive: true, force: true });
  }
}

export const test = base.extend<{ rig: Rig }>({
  // oxlint-disable-next-line no-empty-pattern
  rig: async ({}, use) => {
    const rig = new Rig();
    await use(rig);
    await rig.dispose();
  },
});
