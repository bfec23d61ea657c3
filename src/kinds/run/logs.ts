import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Option from "effect/Option";
import * as Stream from "effect/Stream";
import { type Operation } from "../../actors/gateway.ts";
import type { Reader } from "../../actors/unit-of-work.ts";
import { type MoorlineError, refusal } from "../../errors.ts";
import { limits } from "../../limits.ts";
import { hasEnded } from "../../machines/run/protocol.ts";
import { logChanged, readLog } from "../../runner/log.ts";
import type { CallOptions } from "../../sql/transaction.ts";
import { read } from "../core/read.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { ReadLog } from "./inputs.ts";
import { logPath } from "./log-files.ts";

/** A stretch of a managed run's log. `ended` means that there will be no more. */
interface LogPage {
  readonly text: string;
  readonly nextOffset: number;
  readonly ended: boolean;
}

export interface Logs {
  /** A page of a managed run's log, which is kept on the machine that ran it. */
  readonly log: Operation<typeof ReadLog, LogPage>;
  /** The log as it is written, without polling, until the run has ended. */
  readonly followLog: (
    input: typeof ReadLog.Encoded,
    options?: Omit<CallOptions, "transaction">,
  ) => Stream.Stream<LogPage, MoorlineError>;
}

export function makeLogs({ gateway: { query }, config, until }: Toolbox): Logs {
  const locate = Effect.fnUntraced(function* (reader: Reader, runId: string) {
    const { status, context } = yield* read(reader, "run", runId);
    const { host, runner } = context;
    if (runner !== null && host !== config.host)
      return yield* refusal("unavailable", `the log of run ${runId} is on ${host}`);
    return { path: logPath(config.dataDir, reader.tenant, runId), over: hasEnded(status) };
  });

  /** `over` must have been true before the read, or the last lines could be missed. */
  const page = (path: string, offset: number, over: boolean) =>
    Effect.map(
      Effect.promise(() => readLog(path, { offset, limitBytes: limits.logPageBytesMax })),
      (read): LogPage => ({ ...read, ended: over && read.nextOffset === offset }),
    );

  const pages = Effect.fnUntraced(function* ({ runId, offset = 0 }: typeof ReadLog.Type, reader: Reader) {
    const { path } = yield* locate(reader, runId);
    const ending = until({ tenant: reader.tenant, kind: "run", id: runId }, ({ entity }) => hasEnded(entity.status));
    return Stream.unwrap(
      Effect.map(Effect.forkScoped(ending), (end) =>
        Stream.paginate(
          offset,
          Effect.fnUntraced(function* (from) {
            yield* Effect.raceFirst(
              Fiber.join(end),
              Effect.promise((signal) => logChanged(path, from, signal)),
            );
            const next = yield* page(path, from, end.pollUnsafe()?._tag === "Success");
            return [[next], next.ended ? Option.none() : Option.some(next.nextOffset)] as const;
          }),
        ),
      ),
    );
  });

  return {
    log: query(ReadLog, ({ runId, offset = 0 }, reader) =>
      Effect.flatMap(locate(reader, runId), ({ path, over }) => page(path, offset, over)),
    ),
    followLog: (input, options) => Stream.unwrap(query(ReadLog, pages)(input, { ...options, transaction: undefined })),
  };
}
