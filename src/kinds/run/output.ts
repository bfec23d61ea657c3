import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import { statOf } from "../../disk.ts";
import type { Fx } from "../../errors.ts";
import { limits, pacing, runnerLimits, storeLimits, transcriptLimits } from "../../limits.ts";
import { transcriptPath } from "../../runner/transcript/file.ts";
import type { Output } from "../../sandbox/output.ts";
import { toStorable } from "../../scalars.ts";
import type { Key } from "../../sql/statement.ts";
import type { Addition, Streams } from "../core/streams.ts";

/** A run's two streams in the store. */
export const outputNames = ["log", "transcript"] as const;
export type OutputName = (typeof outputNames)[number];

export const outputBytesMax: Readonly<Record<OutputName, number>> = {
  log: runnerLimits.logBytesMax,
  transcript: transcriptLimits.bytesMax,
};

export function fileOf(name: OutputName, logPath: string): string {
  return name === "log" ? logPath : transcriptPath(logPath);
}

export function endsOf(streams: Streams, owner: Key): Fx<Record<OutputName, number>> {
  return Effect.map(streams.ends(owner, outputNames), ([log = 0, transcript = 0]) => ({ log, transcript }));
}

/** This machine's own file may be ahead of the store. */
export const lengthOf: (streams: Streams, owner: Key, name: OutputName, file: string) => Fx<number> = Effect.fnUntraced(
  function* (streams, owner, name, file) {
    const onDisk = yield* Effect.promise(() => statOf(file));
    return Math.max((yield* endsOf(streams, owner))[name], onDisk?.isFile() ? onDisk.size : 0);
  },
);

/** Copies what a runner has written to the store. It goes by the store's own lengths, so nothing is lost or doubled. */
export interface Copier {
  /** All that is there now. */
  readonly drain: Fx<void>;
  /** That, and all that comes. */
  readonly follow: Fx<never>;
}

export function makeCopier(streams: Streams, owner: Key, output: Output, logPath: string): Copier {
  /** A file that is full goes a little past its limit, to say so. Nothing beyond that is taken from it. */
  const roomIn = (name: OutputName, end: number) => outputBytesMax[name] + transcriptLimits.titleCharsMax - end;

  const copyFrom = Effect.fnUntraced(function* (known: Record<OutputName, number>) {
    for (let ends = { ...known }, isLonger = true; ; ) {
      if (!isLonger) return ends;
      const additions: Addition[] = [];
      isLonger = false;
      for (const name of outputNames) {
        const [start, wanted] = [ends[name], Math.min(storeLimits.chunkBytesMax / 2, roomIn(name, ends[name]))];
        if (wanted <= 0) continue;
        const bytes = yield* Effect.promise((signal) => output.read(fileOf(name, logPath), start, wanted, signal));
        if (bytes.length > 0) additions.push({ name, start, bytes });
        ends[name] += bytes.length;
        isLonger ||= bytes.length === wanted;
      }
      if (additions.length === 0 || (yield* streams.append(owner, additions))) continue;
      [ends, isLonger] = [yield* endsOf(streams, owner), true];
    }
  });

  const grown = (ends: Record<OutputName, number>) =>
    Effect.raceAllFirst(
      outputNames.map((name) =>
        roomIn(name, ends[name]) <= 0
          ? Effect.never
          : Effect.promise((signal) => output.grown(fileOf(name, logPath), ends[name], signal)),
      ),
    );

  return {
    drain: Effect.asVoid(Effect.flatMap(endsOf(streams, owner), copyFrom)),
    follow: Effect.gen(function* () {
      for (let ends = yield* endsOf(streams, owner); ; yield* Effect.sleep(storeLimits.copyPauseMs)) {
        yield* grown(ends);
        ends = yield* copyFrom(ends);
      }
    }),
  };
}

/** The agent works on while the database or the host's store is away, and its output waits in its files. */
export function patiently<A>(copying: Fx<A>): Fx<A> {
  return Effect.retry(copying, {
    while: ({ retryable, code }) => retryable || code === "unavailable",
    schedule: Schedule.spaced(pacing.lastRecheckMs),
  });
}

/** The end of a stored log, without Moorline's own remarks, as text that a snapshot can hold. */
export const lastLines: (streams: Streams, owner: Key) => Fx<string> = Effect.fnUntraced(function* (streams, owner) {
  const { log: end } = yield* endsOf(streams, owner);
  const tail = yield* streams.read(
    owner,
    "log",
    Math.max(0, end - limits.setupBytesShownMax),
    limits.setupBytesShownMax,
  );
  const printed = String(tail)
    .split(/[\r\n]+/)
    .filter((line) => line.trim() !== "" && !line.startsWith("[moorline]"));
  return toStorable(printed.slice(-limits.setupLinesShownMax).join("\n"));
});
