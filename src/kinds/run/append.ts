import * as Effect from "effect/Effect";
import type { Reader } from "../../actors/unit-of-work.ts";
import { type Fx, refusal } from "../../errors.ts";
import { transcriptLimits } from "../../limits.ts";
import { hasEnded } from "../../machines/run/protocol.ts";
import { textsFor } from "../../runner/transcript/append.ts";
import { serialize } from "../../scalars.ts";
import { read } from "../core/read.ts";
import type { Toolbox } from "../core/toolbox.ts";
import type { AppendEvents } from "./inputs.ts";
import type { OutputName } from "./output.ts";
import { endsOf, outputBytesMax, outputNames } from "./output.ts";

type Input = typeof AppendEvents.Type;

/** Adds a hosted run's events to its transcript and its log. */
export const append: (tools: Toolbox, input: Input, reader: Reader) => Fx<void> = Effect.fnUntraced(function* (
  { streams, node },
  { runId, events: given },
  reader,
) {
  // A tool's input may be anything, and only what JSON makes of it is kept.
  const { events } = JSON.parse(yield* serialize("events", { events: given })) as Input;
  const { status, context } = yield* read(reader, "run", runId);
  if (context.spec.execution !== "hosted") {
    return yield* refusal("not_accepted", `run ${runId} is managed, so its runner writes its transcript`);
  }
  if (hasEnded(status)) return yield* refusal("not_accepted", `run ${runId} has ended as ${status}`);
  if (status === "queued" && context.spec.source !== null)
    return yield* refusal(
      "busy",
      `run ${runId} is queued, and its log begins with its checkout's set-up; wait until it runs`,
    );

  const owner = { tenant: reader.tenant, kind: "run", id: runId };
  const tailOf = (name: OutputName, end: number, length: number) =>
    Effect.map(streams.read(owner, name, Math.max(0, end - length), length), String);
  for (let isAdded = events.length === 0; !isAdded; ) {
    const ends = yield* endsOf(streams, owner);
    const log = yield* tailOf("log", ends.log, 1);
    // The last event matters only if it has left the log's line open.
    const transcript = yield* tailOf("transcript", ends.transcript, log === "\n" ? 1 : transcriptLimits.pieceBytesMax);
    const texts = textsFor(events, { log, transcript }, node.now());
    const additions = outputNames.map((name) => ({ name, start: ends[name], bytes: Buffer.from(texts[name]) }));
    if (additions.some(({ name, start, bytes }) => start + bytes.length > outputBytesMax[name]))
      return yield* refusal("limit_exceeded", `the log or transcript of run ${runId} has no room for this`);
    isAdded = yield* streams.append(owner, additions);
  }
});
