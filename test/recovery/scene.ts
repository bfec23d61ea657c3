import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, vi } from "vitest";
import type { Moorline } from "../../src/index.ts";
import type { ProcessIdentity, Runner } from "../../src/machines/run/runner.ts";
import { endProcesses, findProcesses, signal } from "../../src/process/end.ts";
import { liveness } from "../../src/process/identity.ts";
import { exampleAgent } from "../runner/rig.ts";
import { compileCache } from "../support/compile-cache.ts";
import type { Site } from "./site.ts";

export type Start = Partial<Parameters<Moorline["runs"]["start"]>[0]>;

export const patienceMs = 90_000;
export const eventually = <T>(check: () => T | Promise<T>) =>
  vi.waitUntil(check, { timeout: patienceMs, interval: 100 });

/** One test's share of a site: a task and an agent of the same name, and a directory that its runs call `$SCENE`. */
export class Scene {
  readonly site: Site;
  readonly moorline: Moorline;
  readonly name: string;
  readonly directory: string;

  constructor(site: Site, name: string) {
    this.site = site;
    this.moorline = site.kit.moorline;
    this.name = name;
    this.directory = join(site.kit.options.dataDir, "scenes", name);
    mkdirSync(this.directory, { recursive: true });
  }

  async start(start: Start): Promise<string> {
    const env = start.command && { env: { SCENE: this.directory, ...compileCache, ...start.env } };
    return (await this.moorline.runs.start({ taskId: this.name, agent: this.name, ...start, ...env })).runId;
  }

  /** Starts a script, in which `await NAME` waits for `allow(NAME)`. */
  shell(script: string, start: Start = {}): Promise<string> {
    const prelude = 'await() { until [ -e "$SCENE/$1" ]; do sleep 0.1; done; }';
    return this.start({ command: ["sh", "-c", `${prelude}\n${script}`], ...start });
  }

  /** Prompts the example agent. */
  prompt(prompt: string, start: Start = {}, ...flags: string[]): Promise<string> {
    const command = [...exampleAgent, "--sessions", this.directory, ...flags];
    return this.start({ command, acp: { prompt }, ...start });
  }

  /** The same, and keeps the agent warm afterwards. */
  promptWarm(prompt: string, start: Start = {}): Promise<string> {
    const leases = [{ driver: "local", policy: "reuse_by_environment", environment: this.name }] as const;
    return this.prompt(prompt, { leases, disposition: "keep_running", ...start });
  }

  allow(name: string): void {
    writeFileSync(join(this.directory, name), "");
  }

  /** A file in the scene's directory. A missing one is empty. */
  read(name: string): string {
    return existsSync(join(this.directory, name)) ? readFileSync(join(this.directory, name), "utf8") : "";
  }

  /** Every turn that the example agent has started in a session. */
  turns(session: string | null): { prompt: string; pid: number }[] {
    return JSON.parse(this.read(`${session}.json`)).turns;
  }

  /** Arms a trap, then acts, and returns once the node is held in it. */
  async holdAt<T>(point: string, act: () => Promise<T>): Promise<T> {
    let held = false;
    void this.site.trap(this.name, point).then(() => {
      held = true;
    });
    const result = await act();
    await eventually(() => held);
    return result;
  }

  run(id: string) {
    return this.moorline.explain({ kind: "run", id });
  }

  task() {
    return this.moorline.explain({ kind: "task", id: this.name });
  }

  ended(id: string) {
    return this.moorline.waitFor({ kind: "run", id }, { signal: AbortSignal.timeout(patienceMs) });
  }

  async log(runId: string): Promise<string> {
    return (await this.moorline.runs.log({ runId })).text;
  }

  async logged(runId: string, text: string, times = 1): Promise<void> {
    await eventually(async () => (await this.log(runId)).split(text).length > times);
  }

  async runner(runId: string): Promise<Runner> {
    const [row] = await this.site.sql<{ runner: Runner }>(
      `select snapshot #> '{context,runner}' as runner from $s.entities where kind = 'run' and id = '${runId}'`,
    );
    return row!.runner;
  }

  async killRunner(runId: string): Promise<Runner> {
    const runner = await this.runner(runId);
    signal(runner.process, "SIGKILL");
    await eventually(() => liveness(runner.process) === "dead");
    return runner;
  }

  /** The live processes of all of this scene's runs. */
  processes(): ProcessIdentity[] {
    return findProcesses({ marker: { name: "SCENE", value: this.directory } });
  }

  async killProcesses(): Promise<void> {
    await endProcesses({ marker: { name: "SCENE", value: this.directory } }, { graceMs: 0 });
  }

  /** Waits until a run's runner and its directory are gone, and checks that its processes went with them. */
  async leavesNothing(runId: string): Promise<void> {
    const { directory, process } = await this.runner(runId);
    await eventually(() => !existsSync(directory) && !existsSync(`${directory}.aside`));
    expect(liveness(process)).toBe("dead");
    expect(this.processes()).toEqual([]);
  }
}
