import { randomUUID } from "node:crypto";
import { accessSync, constants, rmSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { type DiskFault, diskFaultOf } from "./causes.ts";
import { diskLimits } from "./limits.ts";
import { orNull } from "./process/errors.ts";

/** Each fault of a data directory, as runs, health, `doctor` and the log name it. */
export const diskProblems: Readonly<Record<DiskFault, string>> = {
  disk_full: "the data directory's disk is full",
  read_only: "the data directory is read-only",
};

/** File systems refuse writes at different margins, so only a write tells. A roomy disk is spared it. */
function faultIn(directory: string): DiskFault | null {
  const probe = join(directory, `.probe-${randomUUID()}`);
  try {
    accessSync(directory, constants.W_OK);
    const { bavail, bsize, files, ffree } = statfsSync(directory);
    if (bavail * bsize > diskLimits.roomyBytes && (files === 0 || ffree > diskLimits.roomyFiles)) return null;
    writeFileSync(probe, Buffer.alloc(diskLimits.probeBytes, 1), { mode: 0o600 });
    return null;
  } catch (error) {
    return diskFaultOf(error);
  } finally {
    orNull(() => rmSync(probe));
  }
}

/** What keeps runs from writing to a data directory. One that is not there has no fault: a host may never need it. */
export function diskProblemOf(dataDir: string): string | null {
  for (const folder of [".", "runners", "logs"]) {
    const fault = faultIn(join(dataDir, folder));
    if (fault) return diskProblems[fault];
  }
  return null;
}

/** Logs when a problem begins and when it ends, for as long as the scope lasts. Gives a way to look at once. */
export const watchDisk: (dataDir: string) => Effect.Effect<Effect.Effect<string | null>, never, Scope.Scope> =
  Effect.fnUntraced(function* (dataDir) {
    let last: string | null = null;
    const look = Effect.gen(function* () {
      const [before, now] = [last, diskProblemOf(dataDir)];
      last = now;
      if (now === before) return now;
      const log = now
        ? Effect.logError(`${now}; runs cannot start`)
        : Effect.logInfo("the data directory can be written again");
      yield* Effect.annotateLogs(log, { dataDir });
      return now;
    });
    yield* Effect.forkScoped(Effect.forever(Effect.andThen(look, Effect.sleep(diskLimits.checkMs))));
    return Effect.provide(look, yield* Effect.context<never>());
  });
