// What can happen to the machine under a supervisor: its container is replaced, or its disk fills.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, readlinkSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { ProcessIdentity } from "../../src/machines/run/runner.ts";
import { findProcesses, signal } from "../../src/process/end.ts";
import { orNull } from "../../src/process/errors.ts";
import { identify, liveness } from "../../src/process/identity.ts";
import { eventually, type Shell, type Started } from "../cli/program.ts";
import { exampleAgent } from "../runner/rig.ts";

const commandOf = (pid: number): string =>
  orNull(() => readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ")) ?? "";

async function killAll(processes: readonly ProcessIdentity[]): Promise<void> {
  expect(processes).not.toEqual([]);
  for (const each of processes) signal(each, "SIGKILL");
  await eventually(() => expect(processes.map(liveness)).not.toContain("alive"));
}

/** A pid namespace whose first process is a shell. It shares every file with the test. */
export class Container {
  readonly #started: Started;

  /** Make the next one before the last is removed, or the kernel may give both namespaces one number. */
  static async start(shell: Shell): Promise<Container> {
    const container = new Container(shell.start("unshare --pid --fork --mount-proc --kill-child sh"));
    await container.run("true");
    return container;
  }

  private constructor(started: Started) {
    this.#started = started;
  }

  /** Runs a line that must succeed. */
  async run(line: string): Promise<void> {
    expect(await this.#until(`${line} && echo "done: yes" || echo "done: no"`, /done: \w+/)).toContain("done: yes");
  }

  /** Starts a supervisor, and gives what it printed once it serves or has given up. */
  serve(program = "moorline"): Promise<string> {
    return this.#until(`(${program} serve --port 0 2>&1; echo "serve ended") &`, /is serving|serve ended/);
  }

  /** Its processes whose command line matches, by the pids that they have outside. */
  processes(pattern: RegExp): ProcessIdentity[] {
    const outer = identify(this.#started.child.pid ?? 0);
    const ours = readlinkSync("/proc/self/ns/pid");
    return findProcesses({ known: outer ? [outer] : [] }).filter(
      ({ pid }) => orNull(() => readlinkSync(`/proc/${pid}/ns/pid`)) !== ours && pattern.test(commandOf(pid)),
    );
  }

  kill(pattern: RegExp): Promise<void> {
    return killAll(this.processes(pattern));
  }

  /** Kills its first process, and the kernel every other. */
  async remove(): Promise<void> {
    const all = this.processes(/./);
    await this.kill(/^sh $/);
    await eventually(() => expect(all.map(liveness)).not.toContain("alive"));
  }

  async #until(line: string, end: RegExp): Promise<string> {
    const { child, output } = this.#started;
    const from = output.stdout.length;
    child.stdin?.write(`${line}\n`);
    await eventually(() => expect(output.stdout.slice(from)).toMatch(end));
    return output.stdout.slice(from);
  }
}

/** A small file system at `path`. */
export class Disk {
  readonly path: string;

  constructor(path: string) {
    this.path = path;
    mkdirSync(path, { recursive: true });
    execFileSync("mount", ["-t", "tmpfs", "-o", "size=4m,mode=700", "tmpfs", path]);
  }

  unmount(): void {
    execFileSync("umount", ["--lazy", this.path]);
  }

  fill(): void {
    expect(() => writeFileSync(join(this.path, "filler"), Buffer.alloc(5 << 20))).toThrow("ENOSPC");
  }

  free(): void {
    rmSync(join(this.path, "filler"));
  }

  remount(mode: "ro" | "rw"): void {
    execFileSync("mount", ["-o", `remount,${mode}`, this.path]);
  }
}

/** A run as `explain` shows it. */
export interface Shown {
  readonly status: string;
  readonly reason: string | null;
  readonly hold: string | null;
  readonly session: string | null;
  readonly recovery: { readonly kind: string } | null;
}

/** Waits until a run looks like `expected`. */
export function shows(shell: Shell, id: string, expected: object): Promise<Shown> {
  return eventually(async () => {
    const shown = await shell.json<Shown>(`explain run ${id}`);
    expect(shown).toMatchObject(expected);
    return shown;
  });
}

/** Starts a command that says `working`, waits for the file `go` in the shell's directory, and then does `rest`. */
export async function startWaiting(shell: Shell, rest = "echo finished", flags = "--task t"): Promise<string> {
  const script = `echo working; until [ -e ${shell.cwd}/go ]; do sleep 0.1; done; ${rest}`;
  const { runId } = await shell.json<{ runId: string }>(`run ${flags} -- sh -c '${script}'`);
  await eventually(async () => expect(await shell.text(`moorline logs ${runId}`)).toContain("working"));
  return runId;
}

/** Has the example agent take a turn, and keeps it warm. Gives the run's log. */
export async function promptWarm(shell: Shell, prompt: string): Promise<{ run: Shown; log: string }> {
  const flags = `--task warm --agent warm --acp --prompt '${prompt}' --after keep_running`;
  const { runId } = await shell.json<{ runId: string }>(`run ${flags} -- ${exampleAgent.join(" ")}`);
  const run = await shows(shell, runId, { status: expect.stringMatching(/succeeded|failed/) });
  return { run, log: await shell.text(`moorline logs ${runId}`) };
}
