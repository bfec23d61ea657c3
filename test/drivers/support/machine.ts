import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Duplex } from "node:stream";
import type { ProcessIdentity } from "../../../src/machines/run/runner.ts";
import { findProcesses, signal } from "../../../src/process/end.ts";

/** One streaming connection to a sandbox. A silent one stays open and passes nothing. */
export interface Link {
  isSilent: boolean;
}

/** The inside of a mock's sandbox: a home directory, and real processes that work in it. It isolates nothing. */
export class Machine {
  readonly home = realpathSync(mkdtempSync(join(tmpdir(), "moorline-sandbox-")));
  readonly #links = new Map<Duplex, Link>();
  readonly #path: string;

  constructor(path: string) {
    this.#path = path;
  }

  get openStreams(): number {
    return this.#links.size;
  }

  spawn(program: string, args: readonly string[]): ChildProcessWithoutNullStreams {
    const env = { PATH: this.#path, HOME: this.home, SHELL: "/bin/sh", MOCK_SANDBOX: this.home };
    const child = spawn(program, args, { cwd: this.home, env, detached: true });
    child.stdin.on("error", () => {});
    return child;
  }

  processes(): ProcessIdentity[] {
    return findProcesses({ marker: { name: "MOCK_SANDBOX", value: this.home }, directory: this.home });
  }

  /** Counts a socket among the sandbox's streams, until `stream` closes. */
  link(socket: Duplex, stream: NodeJS.EventEmitter = socket): Link {
    const link = { isSilent: false };
    this.#links.set(socket, link);
    stream.once("close", () => this.#links.get(socket) === link && this.#links.delete(socket));
    return link;
  }

  cutStreams(): void {
    for (const socket of this.#links.keys()) socket.destroy();
  }

  silenceStreams(): void {
    for (const link of this.#links.values()) link.isSilent = true;
  }

  /** Kills every process and keeps the files. */
  stop(): void {
    this.cutStreams();
    // One scan can miss a process that is starting a program just then.
    for (let emptyScans = 0; emptyScans < 2; ) {
      const found = this.processes();
      for (const identity of found) signal(identity, "SIGKILL");
      emptyScans = found.length === 0 ? emptyScans + 1 : 0;
    }
  }

  destroy(): void {
    this.stop();
    rmSync(this.home, { recursive: true, force: true });
  }
}
