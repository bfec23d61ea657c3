import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { openSync, rmSync, writeFileSync } from "node:fs";
import { runnerLimits } from "../../limits.ts";
import type { ProcessIdentity } from "../../machines/run/runner.ts";
import { orNull } from "../../process/errors.ts";
import { openWitness, type Witness } from "../../process/sockets.ts";
import { sync } from "../state/files.ts";
import { paths } from "../state/layout.ts";
import { inodeOf } from "../state/presence.ts";
import type { Launched } from "../state/record.ts";
import { atMost } from "../state/time.ts";
import { programFile } from "./own.ts";
import { here } from "./store.ts";

/** What `orphans.ts` is told. */
export interface Charge {
  readonly launched: Launched;
  readonly deadlineAt: number | null;
  readonly lingerMs: number;
}

/**
 * Remembers the last line that it read, until the runner's death closes its input. If Node has gone missing by then,
 * the shell still stays for as long as the agent's group does.
 */
const script = `while read -r g c; do group=$g charge=$c; done
[ -z "$charge" ] || "$@" "$charge" <&4 || while kill -0 "-$group"; do sleep 1; done`;

/**
 * A shell that waits beside the runner, at next to no cost, to look after its agent if the runner is killed. It holds a
 * socket until nothing of the agent is left, which proves that to a node in another pid namespace.
 */
export class Warden {
  readonly #runner: ProcessIdentity;
  readonly #witness: Witness;
  /** Held open, so that it can still be run when its directory has been moved or deleted. */
  readonly #program = openSync(programFile, "r");
  #shell: ChildProcess | null = null;
  #held = { group: "", charge: "" };

  static async start(runner: ProcessIdentity): Promise<Warden> {
    const witness = await openWitness(paths.warden(here, runner));
    writeFileSync(paths.inode(here, runner), inodeOf(here), { mode: 0o600 });
    sync(paths.inode(here, runner));
    return new Warden(runner, witness);
  }

  private constructor(runner: ProcessIdentity, witness: Witness) {
    this.#runner = runner;
    this.#witness = witness;
    this.#spawn();
  }

  /** Says what to look after. Null is nothing. */
  entrust(charge: Charge | null): void {
    const group = charge ? String(charge.launched.agent?.pid ?? "none") : "";
    this.#held = { group, charge: charge ? JSON.stringify(charge) : "" };
    this.#shell?.stdin?.write(`${group} ${this.#held.charge}\n`);
  }

  /** Lets the shell go, and reaps it unless it has survivors to look after. */
  async leave(): Promise<void> {
    const shell = this.#shell;
    this.#shell = null;
    shell?.stdin?.end();
    if (shell && this.#held.charge === "") await atMost(runnerLimits.drainMs, once(shell, "exit"));
  }

  #spawn(): void {
    const shell = spawn("/bin/sh", ["-c", script, "moorline-warden", process.execPath, "-", "orphans"], {
      detached: true,
      // A replacement has its charge from the start: the runner may be killed before it could write a line.
      env: { ...process.env, ...this.#held },
      stdio: ["pipe", "ignore", "ignore", this.#witness.descriptor, this.#program],
    });
    this.#shell = shell;
    shell.stdin?.on("error", () => {});
    shell.on("error", () => this.#doWithout());
    shell.on("exit", (_code, signal) => {
      if (this.#shell !== shell) return;
      if (signal) this.#spawn();
      else this.#doWithout();
    });
  }

  /** With no shell, the socket's silence would say nothing about the agent. */
  #doWithout(): void {
    this.#shell = null;
    orNull(() => rmSync(paths.inode(here, this.#runner)));
  }
}
