import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { createMoorline, type Explanation, type Moorline, type StartRunInput } from "../../src/index.ts";
import { findProcesses } from "../../src/process/end.ts";
import { kill, Shell, type Started } from "../cli/program.ts";
import { freshDatabase } from "../support/database.ts";
import type { Agent } from "./agents.ts";
import { Model, madeUpKey } from "./model.ts";

type Run = Explanation<"run">;

type Options = Partial<Omit<StartRunInput, "acp">> & Pick<NonNullable<StartRunInput["acp"]>, "permissions">;

/** One agent, its model, a supervisor in a process of its own, and a host that uses the library. */
export class Scene {
  readonly model = new Model();
  host!: Moorline;
  readonly #agent: Agent;
  #shell!: Shell;
  #supervisor!: Started;

  constructor(agent: Agent) {
    this.#agent = agent;
  }

  async open(): Promise<void> {
    if (Object.keys(networkInterfaces()).join() !== "lo")
      throw new Error("Agents must not reach a network: start these tests with npm run test:agents");
    const databaseUrl = await freshDatabase();
    this.#shell = new Shell({ MOORLINE_DATABASE_URL: databaseUrl, [this.#agent.key]: madeUpKey });
    await this.model.start();
    this.#supervisor = await this.#shell.serve();
    this.host = await createMoorline({ databaseUrl, supervise: false });
  }

  async close(): Promise<void> {
    await this.host?.close();
    await this.#shell?.close();
    await this.model.server.stop();
  }

  async restartSupervisor(): Promise<void> {
    await kill(this.#supervisor, "SIGKILL");
    this.#supervisor = await this.#shell.serve();
  }

  /** Starts the agent on a task, which has a home directory of its own. */
  async start(taskId: string, prompt: string, { permissions, ...options }: Options = {}): Promise<string> {
    const HOME = this.#home(taskId);
    mkdirSync(HOME, { recursive: true });
    const { runId } = await this.host.runs.start({
      taskId,
      command: this.#agent.command,
      acp: { prompt, permissions },
      env: { HOME, ...this.#agent.configure(HOME, this.model.server.url) },
      secrets: [this.#agent.key],
      leases: [{ driver: "local", policy: "reuse_by_workspace" }],
      deadline: "2m",
      ...options,
    });
    return runId;
  }

  ended(id: string): Promise<Run> {
    return this.host.waitFor({ kind: "run", id });
  }

  explain(id: string): Promise<Run> {
    return this.host.explain({ kind: "run", id });
  }

  log(runId: string): Promise<string> {
    return this.#shell.text(`moorline logs ${runId}`);
  }

  /** A file in a run's sandbox, or null if there is none. */
  file({ leases }: Run, name: string): string | null {
    const sandbox = leases[0]!.ref!;
    if (!existsSync(sandbox)) throw new Error(`There is no sandbox at ${sandbox}`);
    return existsSync(join(sandbox, name)) ? readFileSync(join(sandbox, name), "utf8") : null;
  }

  /** The processes of a task's agent. */
  processes(taskId: string): number[] {
    const home = this.#home(taskId);
    return findProcesses({ marker: { name: "HOME", value: home }, directory: home }).map(({ pid }) => pid);
  }

  #home(taskId: string): string {
    return join(this.#shell.cwd, "homes", taskId);
  }
}
