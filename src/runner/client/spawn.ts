import { spawn as spawnProcess } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { chmod, rm } from "node:fs/promises";
import { diskFaultOf } from "../../causes.ts";
import { runnerLimits } from "../../limits.ts";
import type { Runner, TurnIdentity } from "../../machines/run/runner.ts";
import { sandboxVariable } from "../../process/identity.ts";
import { RunnerGone } from "../runners.ts";
import { newToken } from "../state/credential.ts";
import { makeDirectory, replace } from "../state/files.ts";
import { paths } from "../state/layout.ts";
import { occupant } from "../state/presence.ts";
import { inheritedEnvironment } from "../state/processes.ts";
import { seats } from "../state/seats.ts";
import { call } from "./call.ts";
import { withSystemCode } from "./complaint.ts";

/** A runner mostly waits, so it does without V8's optimizing compilers, which cost about 8 MB. */
const nodeFlags = ["--optimize-for-size", "--no-opt", "--no-maglev"];

/** Finds the directory's runner, or starts one. Rival runners settle among themselves which of them stays. */
export async function spawn(
  { directory, identity }: { readonly directory: string; readonly identity: TurnIdentity },
  signal: AbortSignal,
  installProgram: () => Promise<string>,
): Promise<Runner> {
  if (existsSync(paths.archiving(directory)) || existsSync(paths.clearing(directory))) {
    throw new Error("The runner's directory is being set aside or cleared.");
  }
  const found = await seated(directory, identity, signal);
  if (found) return found;
  const complaint = await start(await installProgram(), directory, identity, signal);
  const started = await seated(directory, identity, signal);
  if (started) return started;
  const error = withSystemCode(new Error(`The runner did not start. ${complaint}`.trim()), directory);
  // No row will ever name this directory, so nothing else would clear it.
  if (diskFaultOf(error) && seats(directory).length === 0) await rm(directory, { recursive: true }).catch(() => {});
  throw error;
}

/** Replaces the token that a dead runner knew. A successor that is already waiting keeps the one that it has. */
export async function bootstrap({ directory }: Runner): Promise<void> {
  if (!(await occupant(directory))) replace(paths.token(directory), newToken());
}

async function seated(directory: string, identity: TurnIdentity, signal: AbortSignal): Promise<Runner | null> {
  const seat = await occupant(directory);
  if (!seat) return null;
  const runner = { id: identity.runner, directory, ...seat };
  try {
    const run = await call(runner, "hello", null, signal);
    if (run !== null && run !== identity.run) throw new Error("The directory's runner works for another run.");
    return runner;
  } catch (error) {
    if (error instanceof RunnerGone) return null;
    throw error;
  }
}

/** Waits until a new runner is ready or has exited, and returns what it printed to stderr. */
async function start(program: string, directory: string, identity: TurnIdentity, signal: AbortSignal): Promise<string> {
  makeDirectory(directory);
  await chmod(directory, 0o700);
  signal.throwIfAborted();
  const child = spawnProcess(process.execPath, [...nodeFlags, program, "runner", JSON.stringify(identity)], {
    cwd: directory,
    // A sandbox has nothing to hide from its runner, and its Node may need a variable in order to start.
    env: process.env[sandboxVariable] ? process.env : inheritedEnvironment(),
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
  });
  await once(child, "spawn");
  let complaint = "";
  child.stderr.on("data", (chunk: Buffer) => {
    complaint = (complaint + String(chunk)).slice(0, runnerLimits.excerptCharsMax);
  });
  try {
    await Promise.race([once(child.stdout, "data"), once(child, "close", { signal })]);
    return complaint;
  } finally {
    child.stdout.destroy();
    child.stderr.destroy();
    child.unref();
  }
}
