import * as Effect from "effect/Effect";
import type { Reader } from "../../actors/unit-of-work.ts";
import { classAndCode } from "../../causes.ts";
import { type Fx, refusal } from "../../errors.ts";
import { hasEnded } from "../../machines/run/protocol.ts";
import { appendEntries } from "../../runner/transcript/append.ts";
import { serialize } from "../../scalars.ts";
import { read } from "../core/read.ts";
import type { Toolbox } from "../core/toolbox.ts";
import type { AppendEvents } from "./inputs.ts";
import { logPath } from "./log-files.ts";
import { claimLog, logHostOf } from "./log-host.ts";

type Input = typeof AppendEvents.Type;

/** Adds a hosted run's events to its transcript and its log. */
export const append: (tools: Toolbox, input: Input, reader: Reader) => Fx<void> = Effect.fnUntraced(function* (
  { config, node },
  { runId, events: given },
  reader,
) {
  // A tool's input may be anything, and only what JSON makes of it is kept.
  const { events } = JSON.parse(yield* serialize("events", { events: given })) as Input;
  const run = yield* read(reader, "run", runId);
  if (run.context.spec.execution !== "hosted") {
    return yield* refusal("not_accepted", `run ${runId} is managed, so its runner writes its transcript`);
  }
  if (hasEnded(run.status)) return yield* refusal("not_accepted", `run ${runId} has ended as ${run.status}`);
  if (events.length === 0) return;

  const host = (yield* logHostOf(reader, run)) ?? (yield* claimLog(reader, runId, config.host));
  if (host !== config.host) return yield* refusal("unavailable", `the log of run ${runId} is on ${host}`);
  const fits = yield* Effect.try({
    try: () => appendEntries(logPath(config.dataDir, reader.tenant, runId), events, node.now()),
    catch: (error) => {
      const { errorCode = "unknown" } = classAndCode(error);
      return refusal("unavailable", `nothing was added, because the disk is full or cannot be written (${errorCode})`);
    },
  });
  if (!fits) return yield* refusal("limit_exceeded", `the log or transcript of run ${runId} has no room for this`);
});
