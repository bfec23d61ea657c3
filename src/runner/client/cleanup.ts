import { existsSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { runnerLimits } from "../../limits.ts";
import type { Runner } from "../../machines/run/runner.ts";
import { createOnce, list, sync } from "../state/files.ts";
import { keyOf, paths } from "../state/layout.ts";
import { occupant, runnerLiveness } from "../state/presence.ts";
import { hasLaunched, readRecord } from "../state/record.ts";
import { soon } from "./call.ts";
import { terminate } from "./terminate.ts";

const everything = { recursive: true, force: true };

/** Moves the directory under a name that only this runner has, so a late repeat cannot move a successor's. */
export async function setAside({ directory, process }: Runner): Promise<void> {
  const archive = paths.archive(directory, process);
  if (!existsSync(archive) && existsSync(directory)) {
    if (await occupant(directory)) throw new Error("A runner may still be alive in the directory.");
    createOnce(paths.archiving(directory), "");
    await mkdir(dirname(archive), { recursive: true, mode: 0o700 });
    await rename(directory, archive).catch(async (error: unknown) => {
      if (!existsSync(archive)) throw error;
      // Another node got there first, and our marker may be in a new runner's directory.
      await rm(paths.archiving(directory), { force: true });
    });
    sync(dirname(directory));
  }
  await rm(paths.archiving(archive), { force: true });
}

/** Removes the directory and its archives. The marker goes last, so a half-cleared directory says that it is. */
export async function clear(runner: Runner): Promise<void> {
  const { directory } = runner;
  const marker = paths.clearing(directory);
  if (!existsSync(marker)) {
    await vacate(runner);
    if (existsSync(directory)) createOnce(marker, "");
  }
  await rm(paths.archives(directory), everything);
  const contents = list(directory).map((name) => join(directory, name));
  await Promise.all(contents.filter((path) => path !== marker).map((path) => rm(path, everything)));
  await rm(directory, everything);
}

/** Ends a runner that idles in the directory: a warm one, or a successor that was never given its turn. */
async function vacate(runner: Runner): Promise<void> {
  const { directory } = runner;
  await soon(async () => !(await occupant(directory)), runnerLimits.exitMs);
  const seat = await occupant(directory);
  if (!seat) return;
  // Its run is settled, if need be on an operator's word, and no wait would tell us more.
  const isOurs = keyOf(seat.process) === keyOf(runner.process);
  if (isOurs && (await runnerLiveness(directory, seat.process)) === "unknown") return;
  const record = readRecord(directory)?.record;
  if (!record || (hasLaunched(record, seat.process) && !record.runs.at(-1)?.exit)) {
    throw new Error("A runner may be at work there.");
  }
  const { survivors } = await terminate({ ...runner, ...seat }, record.identity.run, new AbortController().signal);
  if (survivors.length > 0) throw new Error(`Processes ${survivors.join(", ")} may still be alive.`);
}
