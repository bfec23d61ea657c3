import * as Cause from "effect/Cause";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { classAndCode, firstLineOf } from "./causes.ts";
import { Config } from "./config.ts";
import type { ErrorOrigin, Hooks } from "./hooks.ts";
import { pacing } from "./limits.ts";
import { backoff } from "./machines/core/backoff.ts";

/** Where every error goes that no caller will see. */
export interface Reporter {
  /** Logs its class and code, and gives the error itself to the host's `onError`. `said` must hold no foreign text. */
  readonly report: (thrown: unknown, origin: ErrorOrigin, said?: string) => void;
  /** When each of the node's own loops last crashed, by the monotonic clock. */
  readonly crashes: Map<string, number>;
}

function reporter(log: (entry: Effect.Effect<void>) => unknown, onError?: Hooks["onError"]): Reporter {
  const report: Reporter["report"] = (thrown, origin, said) => {
    const line = `${origin.during} failed${said === undefined ? "" : `: ${said}`}`;
    log(Effect.annotateLogs(Effect.logWarning(line), { ...classAndCode(thrown), ...origin }));
    const tell = async () => onError?.(thrown, origin);
    tell().catch((error: unknown) => log(Effect.logWarning(`the hook onError failed: ${firstLineOf(error)}`)));
  };
  return { report, crashes: new Map() };
}

export const Troubles: Context.Reference<Reporter> = Context.Reference("moorline/Troubles", {
  defaultValue: () => reporter(Effect.runFork),
});

export const troublesLayer: Layer.Layer<never, never, Config> = Layer.effect(
  Troubles,
  Effect.gen(function* () {
    return reporter(Effect.runForkWith(yield* Effect.context<never>()), (yield* Config).hooks?.onError);
  }),
);

/** The loops that have crashed lately. */
export function ailing({ crashes }: Reporter): string[] {
  return [...crashes].filter(([, at]) => performance.now() < at + pacing.recoveryMs).map(([name]) => name);
}

/** Runs a loop for ever. A defect in one round is reported, degrades health, and is followed by another round. */
export function supervised<R>(name: string, round: Effect.Effect<unknown, never, R>): Effect.Effect<never, never, R> {
  return Effect.gen(function* () {
    const troubles = yield* Troubles;
    for (let crashes = 1; ; crashes++) {
      const cause = yield* Effect.catchCause(Effect.forever(round), Effect.succeed);
      const defect = Cause.squash(cause);
      if (!ailing(troubles).includes(name)) crashes = 1;
      troubles.crashes.set(name, performance.now());
      troubles.report(defect, { during: name }, `${firstLineOf(defect)}; restarting it`);
      yield* Effect.sleep(backoff(name, crashes, pacing.firstReconnectMs, pacing.lastStrikeMs / 2));
    }
  });
}
