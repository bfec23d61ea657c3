import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Latch from "effect/Latch";
import * as Option from "effect/Option";
import * as Stream from "effect/Stream";
import { type Operation } from "../../actors/gateway.ts";
import type { Reader } from "../../actors/unit-of-work.ts";
import { type Fx, MoorlineError, refusal } from "../../errors.ts";
import { hasEnded } from "../../machines/run/protocol.ts";
import { inFile, logChanged } from "../../runner/log.ts";
import type { Key } from "../../sql/statement.ts";
import type { CallOptions } from "../../sql/transaction.ts";
import { read } from "../core/read.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { whileDatabaseIsAway } from "../core/until.ts";
import { append } from "./append.ts";
import { AppendEvents, ReadLog, ReadTranscript } from "./inputs.ts";
import { logPath } from "./log-files.ts";
import { endsOf, fileOf, lengthOf, type OutputName } from "./output.ts";
import { asEvents, asText, type Form, type LogPage, type TranscriptPage } from "./pages.ts";

type Outside = Omit<CallOptions, "transaction">;
type Following<Input, Page> = (input: Input, options?: Outside) => Stream.Stream<Page, MoorlineError>;

export interface Logs {
  /** A page of a run's log, from an `offset`, or its `last` bytes. */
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

/** Where a caller wants to begin: at an offset, or some bytes before the end. */
interface Start {
  readonly runId: string;
  readonly offset?: number | undefined;
  readonly last?: number | undefined;
}

const byOffset = ({ cursor, ...rest }: typeof ReadTranscript.Type): Start => ({
  ...rest,
  offset: cursor === undefined ? undefined : Number(cursor),
});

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

  const begin = Effect.fnUntraced(function* (name: OutputName, { runId, offset, last }: Start, reader: Reader) {
    if (offset !== undefined && last !== undefined)
      return yield* refusal("invalid_input", `give only one of ${name === "log" ? "offset" : "cursor"} and last`);
    const at = yield* locate(reader, runId, name);
    if (last === undefined) return { at, offset: offset ?? 0 };
    return { at, offset: Math.max(0, (yield* lengthOf(streams, at.owner, name, at.file)) - last) };
  });

  const onePage = <Page extends { ended: boolean }>(form: Form<Page>, start: Start, reader: Reader) =>
    Effect.flatMap(begin(form.name, start, reader), ({ at, offset }) =>
      // With `last`, one page reaches the end.
      Effect.map(readPage(form, at, offset, at.over), ({ page }) => (start.last ? { ...page, ended: at.over } : page)),
    );

  const pages = <Page extends { ended: boolean }>(form: Form<Page>, start: Start, reader: Reader) =>
    Effect.gen(function* () {
      const { at, offset } = yield* begin(form.name, start, reader);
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

  const logPages = query(ReadLog, (input, reader) => pages(asText, input, reader));
  const eventPages = query(ReadTranscript, (input, reader) => pages(asEvents, byOffset(input), reader));
  const appending = query(AppendEvents, (input, reader) => append(tools, input, reader));
  return {
    log: query(ReadLog, (input, reader) => onePage(asText, input, reader)),
    followLog: (input, options) => Stream.unwrap(logPages(input, outside(options))),
    transcript: query(ReadTranscript, (input, reader) => onePage(asEvents, byOffset(input), reader)),
    followTranscript: (input, options) => Stream.unwrap(eventPages(input, outside(options))),
    append: (input, options) => appending(input, outside(options)),
  };
}
