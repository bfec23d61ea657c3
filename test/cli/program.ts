import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, type TestContext, vi } from "vitest";
import { endProcesses, findProcesses } from "../../src/process/end.ts";

const main = fileURLToPath(new URL("../../src/main.ts", import.meta.url));

export interface Ending {
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

export interface Started {
  readonly child: ChildProcess;
  readonly output: { stdout: string; stderr: string };
  readonly ended: Promise<Ending>;
}

// Each test starts a dozen processes, which is slow on a busy machine.
const patienceMs = 300_000;
vi.setConfig({ testTimeout: patienceMs, hookTimeout: patienceMs });

export const eventually = <A>(look: () => A | Promise<A>): Promise<A> => vi.waitFor(look, { timeout: patienceMs / 2 });

/** Expects a failure that is one line on standard error, and nothing else. */
export function expectRefusal(ending: Ending, code: 1 | 2, said: RegExp): void {
  expect(ending).toEqual({ code, stdout: "", stderr: expect.stringMatching(/^moorline: [^\n]+\n$/) });
  expect(ending.stderr).toMatch(said);
}

/** Someone's shell: a directory to work in, with `moorline` on the PATH. */
export class Shell {
  readonly cwd = realpathSync(mkdtempSync(join(tmpdir(), "moorline-test-")));
  readonly env: NodeJS.ProcessEnv;
  /** Every process that is started here inherits it, runners too. */
  readonly #marker = { name: "LANGUAGE", value: this.cwd };

  constructor(env: NodeJS.ProcessEnv = {}) {
    mkdirSync(join(this.cwd, "bin"));
    symlinkSync(main, join(this.cwd, "bin", "moorline"));
    const PATH = [join(this.cwd, "bin"), dirname(process.execPath), process.env.PATH].join(delimiter);
    const { HOME, TMPDIR, MOORLINE_POSTGRES_BIN } = process.env;
    const XDG_STATE_HOME = join(this.cwd, "state");
    this.env = { PATH, HOME, TMPDIR, MOORLINE_POSTGRES_BIN, XDG_STATE_HOME, LANGUAGE: this.cwd, ...env };
  }

  /** Starts a command line as it would be typed. */
  start(line: string): Started {
    const child = spawn("sh", ["-c", `exec env ${line}`], { cwd: this.cwd, env: this.env });
    const output = { stdout: "", stderr: "" };
    child.stdout.setEncoding("utf8").on("data", (chunk: string) => (output.stdout += chunk));
    child.stderr.setEncoding("utf8").on("data", (chunk: string) => (output.stderr += chunk));
    return { child, output, ended: once(child, "close").then(([code]) => ({ code, ...output })) };
  }

  run(line: string): Promise<Ending> {
    return this.start(line).ended;
  }

  /** The output of a command that must succeed. */
  async text(line: string): Promise<string> {
    const ending = await this.run(line);
    expect(ending.code, `${line}: ${ending.stderr}`).toBe(0);
    return ending.stdout;
  }

  async json<A = Record<string, unknown>>(words: string): Promise<A> {
    return JSON.parse(await this.text(`moorline --json ${words}`)) as A;
  }

  /** Starts a supervisor on a free port, and returns once it serves. */
  async serve(flags = ""): Promise<Started> {
    const started = this.start(`moorline serve --port 0 ${flags}`);
    const early = started.ended.then(({ stderr }) => Promise.reject(new Error(stderr)));
    await Promise.race([once(started.child.stdout!, "data"), early]);
    return started;
  }

  connection(dataDir = ".moorline"): { url: string; token: string } {
    return JSON.parse(readFileSync(join(this.cwd, dataDir, "connection.json"), "utf8"));
  }

  processes(): number[] {
    return findProcesses({ marker: this.#marker, directory: this.cwd }).map(({ pid }) => pid);
  }

  async close(): Promise<void> {
    await endProcesses({ marker: this.#marker, directory: this.cwd }, { graceMs: 0 });
    rmSync(this.cwd, { recursive: true, force: true });
  }
}

/** A shell that is closed when the test ends, even by a timeout. */
export function openShell({ onTestFinished }: TestContext, env?: NodeJS.ProcessEnv): Shell {
  const shell = new Shell(env);
  onTestFinished(() => shell.close());
  return shell;
}

export async function kill({ child, ended }: Started, signal: NodeJS.Signals): Promise<Ending> {
  child.kill(signal);
  return ended;
}
