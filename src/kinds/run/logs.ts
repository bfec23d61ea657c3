import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Latch from "effect/Latch";
import * as Option from "effect/Option";
import * as Stream from "effect/Stream";
import { type Operation } from "../../actors/gateway.ts";
import type { Reader } from "../../actors/unit-of-work.ts";
import { type Fx, MoorlineError, refusal } from "../../errors.ts";
import { limits } from "../../limits.ts";
import { hasEnded } from "../../machines/run/protocol.ts";
import { type Bytes, inFile, logChanged, readLog } from "../../runner/log.ts";
import type { TranscriptEvent } from "../../runner/transcript/events.ts";
import { readTranscript } from "../../runner/transcript/reading.ts";
import type { Key } from "../../sql/statement.ts";
import type { CallOptions } from "../../sql/transaction.ts";
import { read } from "../core/read.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { whileDatabaseIsAway } from "../core/until.ts";
import { append } from "./append.ts";
import { AppendEvents, ReadLog, ReadTranscript } from "./inputs.ts";
import { logPath } from "./log-files.ts";
import { endsOf, fileOf, type OutputName } from "./output.ts";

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
  /** A page of a run's log. */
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

/** How one of a run's two streams is read. `over` must have been true before the read, or the end could be missed. */
interface Form<Page> {
  readonly name: OutputName;
  readonly read: (from: Bytes, offset: number, over: boolean) => Promise<{ page: Page; next: number; seen: number }>;
}

const asText: Form<LogPage> = {
  name: "log",
  async read(from, offset, over) {
    const { text, nextOffset: next } = await readLog(from, { offset, limitBytes: limits.logPageBytesMax });
    return { page: { text, nextOffset: next, ended: over && next === offset }, next, seen: next };
  },
};

const asEvents: Form<TranscriptPage> = {
  name: "transcript",
  async read(from, offset, over) {
    const { events, nextOffset: next, seenOffset } = await readTranscript(from, offset);
    const page = { events, nextCursor: String(next), ended: over && next === offset };
    return { page, next, seen: next === offset ? seenOffset : next };
  },
};

export function makeLogs(tools: Toolbox): Logs {
  const { gateway, config, until, streams, watchStreams } = tools;
  const { query } = gateway;
  const outside = (options?: Outside) => ({ ...options, transaction: undefined });

  /** The store has every log, but this machine's own files may be ahead of it. The first release wrote only those. */
  const locate = Effect.fnUntraced(function* (reader: Reader, runId: string, name: OutputName) {
    const { status, context } = yield* read(reader, "run", runId);
    const owner = { tenant: reader.tenant, kind: "run", id: runId };
    if (context.logsOnDisk && context.host !== config.host && (yield* endsOf(streams, owner)).log === 0)
      return yield* refusal("unavailable", `the log of run ${runId} is on ${context.host}`);
    return { owner, file: fileOf(name, logPath(config.dataDir, reader.tenant, runId)), over: hasEnded(status) };
  });

  const readPage = <Page>(
    form: Form<Page>,
    { owner, file }: { owner: Key; file: string },
    offset: number,
    over: boolean,
  ) =>
    Effect.flatMap(Effect.context<never>(), (services) =>
      Effect.tryPromise({
        try: (signal) =>
          form.read(
            async (start, length) => {
              const stored = await Effect.runPromiseWith(services)(streams.read(owner, form.name, start, length), {
                signal,
              });
              return Buffer.concat([stored, await inFile(file)(start + stored.length, length - stored.length)]);
            },
            offset,
            over,
          ),
        catch: (error) => error,
      }),
    ).pipe(Effect.catch((error) => (error instanceof MoorlineError ? Effect.fail(error) : Effect.die(error))));

  const onePage = <Page>(form: Form<Page>, reader: Reader, runId: string, offset: number) =>
    Effect.flatMap(locate(reader, runId, form.name), (at) =>
      Effect.map(readPage(form, at, offset, at.over), ({ page }) => page),
    );

  const pages = <Page extends { ended: boolean }>(form: Form<Page>, reader: Reader, runId: string, offset: number) =>
    Effect.gen(function* () {
      const at = yield* locate(reader, runId, form.name);
      const mayHaveGrown = Latch.makeUnsafe();
      yield* watchStreams(at.owner, () => mayHaveGrown.openUnsafe());
      // Growth is announced only once the run is watched, so each look at the run is also one at its streams.
      const end = yield* Effect.forkScoped(
        until(at.owner, ({ entity }) => {
          mayHaveGrown.openUnsafe();
          return hasEnded(entity.status);
        }),
      );
      return Stream.paginate(
        { next: offset, seen: offset },
        Effect.fnUntraced(function* (from) {
          for (;;) {
            yield* Effect.raceAllFirst([
              Effect.asVoid(Fiber.join(end)),
              mayHaveGrown.await,
              Effect.promise((signal) => logChanged(at.file, from.seen, signal)),
            ]);
            mayHaveGrown.closeUnsafe();
            const over = end.pollUnsafe()?._tag === "Success";
            const { page, ...to } = yield* Effect.retry(readPage(form, at, from.next, over), whileDatabaseIsAway);
            if (to.next > from.next) mayHaveGrown.openUnsafe();
            if (page.ended || to.seen > from.seen || to.next > from.next)
              return [[page], page.ended ? Option.none() : Option.some(to)] as const;
          }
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
