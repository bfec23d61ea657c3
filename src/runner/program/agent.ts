import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { statSync } from "node:fs";
import type { Exit, ExitReason, ProcessIdentity } from "../../machines/run/runner.ts";
import { hasCode } from "../../process/errors.ts";
import { identify } from "../../process/identity.ts";
import type { Turn } from "../runners.ts";
import { inheritedEnvironment } from "../state/processes.ts";

/** A reason to end the run, thrown from wherever it is found. The message goes to the log. */
export class TurnFailure extends Error {
  override readonly name = "TurnFailure";
  readonly reason: ExitReason;

  constructor(reason: ExitReason, message: string) {
    super(message);
    this.reason = reason;
  }
}

/** An agent's process. It leads a group of its own, so a signal to that group spares the runner. */
export class Agent {
  readonly child: ChildProcessWithoutNullStreams;
  /** Null if it was gone before it could be identified. */
  readonly identity: ProcessIdentity | null;
  readonly exited: Promise<void>;
  /** Resolves once it has exited and all that shared its output have let go. */
  readonly drained: Promise<void>;

  /** Throws a `TurnFailure`. Nothing else runs between the call and the spawn. */
  static async start(launch: Turn["launch"], env: Readonly<Record<string, string>>): Promise<Agent> {
    const [program = "", ...args] = launch.command;
    try {
      // Checked first, because `spawn` reports a missing directory as a missing program.
      if (!statSync(launch.cwd, { throwIfNoEntry: false })?.isDirectory()) {
        throw new TurnFailure("spawn_failed", `There is no directory ${launch.cwd}.`);
      }
      const environment = { ...inheritedEnvironment(), ...launch.env, ...env };
      const child = spawn(program, args, { cwd: launch.cwd, env: environment, detached: true });
      if (child.pid === undefined) throw (await once(child, "error"))[0];
      return new Agent(child, identify(child.pid));
    } catch (error) {
      if (error instanceof TurnFailure) throw error;
      if (hasCode(error, "ENOENT")) throw new TurnFailure("program_missing", `There is no program ${program}.`);
      // The code only: a message about a bad variable would quote its value.
      throw new TurnFailure("spawn_failed", `Could not start ${program}: ${(error as NodeJS.ErrnoException).code}.`);
    }
  }

  private constructor(child: ChildProcessWithoutNullStreams, identity: ProcessIdentity | null) {
    this.child = child;
    this.identity = identity;
    this.exited = new Promise((resolve) => child.once("exit", () => resolve()));
    this.drained = new Promise((resolve) => child.once("close", () => resolve()));
    child.stdin.on("error", () => {});
  }

  /** Both are null while it runs. */
  get status(): Pick<Exit, "code" | "signal"> {
    return { code: this.child.exitCode, signal: this.child.signalCode };
  }
}
