import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Option from "effect/Option";
import * as Stream from "effect/Stream";
import { type Operation } from "../../actors/gateway.ts";
import type { Reader } from "../../actors/unit-of-work.ts";
import { type Fx, type MoorlineError, refusal } from "../../errors.ts";
import { limits } from "../../limits.ts";
import { hasEnded } from "../../machines/run/protocol.ts";
import { logChanged, readLog } from "../../runner/log.ts";
import type { TranscriptEvent } from "../../runner/transcript/events.ts";
import { readTranscript, transcriptPath } from "../../runner/transcript/file.ts";
import type { CallOptions } from "../../sql/transaction.ts";
import { read } from "../core/read.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { append } from "./append.ts";
import { AppendEvents, ReadLog, ReadTranscript } from "./inputs.ts";
import { logPath } from "./log-files.ts";
import { logHostOf } from "./log-host.ts";

/** A stretch of a run's log. `ended` means that there will be no more. */
interface LogPage {
  readonly text: string;
  readonly nextOffset: number;
  readonly ended: boolean;
}

/** A stretch of a run's transcript. `ended` means that there will be no more. */
interface TranscriptPage {
  readonly events: readonly TranscriptEvent[];
  readonly nextCursor: string;
  readonly ended: boolean;
}

type Outside = Omit<CallOptions, "transaction">;
type Following<Input, Page> = (input: Input, options?: Outside) => Stream.Stream<Page, MoorlineError>;

export interface Logs {
  /** A page of a run's log, which is kept on the machine that ran it. */
  readonly log: Operation<typeof ReadLog, LogPage>;
  /** The log as it is written, without polling, until the run has ended. */
  readonly followLog: Following<typeof ReadLog.Encoded, LogPage>;
  /** A page of the typed events of which the log is the readable form. */
  readonly transcript: Operation<typeof ReadTranscript, TranscriptPage>;
  /** The transcript as it is written, without polling, until the run has ended. */
  readonly followTranscript: Following<typeof ReadTranscript.Encoded, TranscriptPage>;
  /** Adds to the transcript and the log of a hosted run that has not ended. It is no part of any transaction. */
  readonly append: (input: typeof AppendEvents.Encoded, options?: Outside) => Fx<void>;
}

/** How one of a run's two files is read. `over` must have been true before the read, or the end could be missed. */
interface Form<Page> {
  readonly pathBeside: (logPath: string) => string;
  readonly read: (path: string, offset: number, over: boolean) => Promise<{ page: Page; next: number; seen: number }>;
}

const asText: Form<LogPage> = {
  pathBeside: (path) => path,
  async read(path, offset, over) {
    const { text, nextOffset: next } = await readLog(path, { offset, limitBytes: limits.logPageBytesMax });
    return { page: { text, nextOffset: next, ended: over && next === offset }, next, seen: next };
  },
};

const asEvents: Form<TranscriptPage> = {
  pathBeside: transcriptPath,
  async read(path, offset, over) {
    const { events, nextOffset: next, seenOffset } = await readTranscript(path, offset);
    const page = { events, nextCursor: String(next), ended: over && next === offset };
    return { page, next, seen: next === offset ? seenOffset : next };
  },
};

export function makeLogs(tools: Toolbox): Logs {
  const { gateway, config, until } = tools;
  const { query } = gateway;
  const outside = (options?: Outside) => ({ ...options, transaction: undefined });

  const locate = Effect.fnUntraced(function* (reader: Reader, runId: string) {
    const run = yield* read(reader, "run", runId);
    const host = (yield* logHostOf(reader, run)) ?? config.host;
    if (host !== config.host) return yield* refusal("unavailable", `the log of run ${runId} is on ${host}`);
    return { log: logPath(config.dataDir, reader.tenant, runId), over: hasEnded(run.status) };
  });

  const onePage = <Page>(form: Form<Page>, reader: Reader, runId: string, offset: number) =>
    Effect.flatMap(locate(reader, runId), ({ log, over }) =>
      Effect.promise(async () => (await form.read(form.pathBeside(log), offset, over)).page),
    );

  const pages = <Page extends { ended: boolean }>(form: Form<Page>, reader: Reader, runId: string, offset: number) =>
    Effect.gen(function* () {
      const path = form.pathBeside((yield* locate(reader, runId)).log);
      const ending = until({ tenant: reader.tenant, kind: "run", id: runId }, ({ entity }) => hasEnded(entity.status));
      // A log that had no machine yet may have been written on another.
      const end = yield* Effect.forkScoped(Effect.andThen(ending, locate(reader, runId)));
      return Stream.paginate(
        { next: offset, seen: offset },
        Effect.fnUntraced(function* (from) {
          yield* Effect.raceFirst(
            Fiber.join(end),
            Effect.promise((signal) => logChanged(path, from.seen, signal)),
          );
          const over = end.pollUnsafe()?._tag === "Success";
          const { page, ...to } = yield* Effect.promise(() => form.read(path, from.next, over));
          return [[page], page.ended ? Option.none() : Option.some(to)] as const;
        }),
      );
    }).pipe(Stream.unwrap, Effect.succeed);

  const logPages = query(ReadLog, ({ runId, offset = 0 }, reader) => pages(asText, reader, runId, offset));
  const eventPages = query(ReadTranscript, ({ runId, cursor = "0" }, reader) =>
    pages(asEvents, reader, runId, Number(cursor)),
  );
  const appending = query(AppendEvents, (input, reader) => append(tools, input, reader));
  return {
    log: query(ReadLog, ({ runId, offset = 0 }, reader) => onePage(asText, reader, runId, offset)),
    followLog: (input, options) => Stream.unwrap(logPages(input, outside(options))),
    transcript: query(ReadTranscript, ({ runId, cursor = "0" }, reader) =>
      onePage(asEvents, reader, runId, Number(cursor)),
    ),
    followTranscript: (input, options) => Stream.unwrap(eventPages(input, outside(options))),
    append: (input, options) => appending(input, outside(options)),
  };
}
