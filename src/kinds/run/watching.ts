import * as Effect from "effect/Effect";
import type { Attempt, Handlers, WithPayloads } from "../../actors/hosted.ts";
import { diskFaultOf } from "../../causes.ts";
import { diskProblems } from "../../disk-health.ts";
import { MoorlineError } from "../../errors.ts";
import type { Result } from "../../machines/core/chart.ts";
import type { RunCalls } from "../../machines/run/calls.ts";
import type { Runner } from "../../machines/run/runner.ts";
import { troubles } from "../../machines/run/sandbox.ts";
import type { Observation, Turn } from "../../runner/runners.ts";
import { toStorable } from "../../scalars.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { approvalPayload } from "./agent-view.ts";
import type { CannotStart } from "./launch.ts";
import { lastLines, patiently } from "./output.ts";
import type { Place } from "./place.ts";
import { atPlace } from "./place.ts";
import { callRunner, copierOf, examine, required, withoutAnswer } from "./runner.ts";
import { setupTurnOf, turnOf } from "./turn.ts";

function resultOf(news: Observation): Result<RunCalls["watch"]> & WithPayloads {
  if (news.type === "exited") return { ...news, ...withoutAnswer(news.exit) };
  if (news.type === "checkpoint") {
    const { session, lostSession, mayNotAsk } = news.checkpoint;
    return { type: "checkpoint", session, lostSession, mayNotAsk };
  }
  if (news.type !== "approval") return news;
  if (news.request === null) return { type: "withdrawn" };
  const { id, title, tool, input, diff } = news.request;
  return { type: "asked", id, title: toStorable(title), tool, payloads: { [approvalPayload(id)]: { input, diff } } };
}

/** Begins a turn, unless it has been. Gives the reason if it cannot be. */
const begin = Effect.fnUntraced(function* (
  { runners, sandbox }: Place,
  runner: Runner,
  making: Effect.Effect<Turn, CannotStart | MoorlineError>,
  attempt: Attempt,
): Effect.fn.Return<CannotStart | null, MoorlineError> {
  const turn = yield* Effect.result(making);
  if (turn._tag === "Failure") {
    if ("code" in turn.failure) return yield* turn.failure;
    // What keeps a turn from beginning is no reason to end one that already has.
    return (yield* Effect.promise(() => runners.examine(runner, attempt.id))).started ? null : turn.failure;
  }
  if (!attempt.isClaimed()) return null;
  // A runner that is gone may have finished first, which watching finds out.
  const begun = callRunner((signal) =>
    runners.begin(runner, turn.success, signal).catch((error) => diskFaultOf(error) ?? Promise.reject(error)),
  );
  const reason = yield* Effect.orElseSucceed(begun, () => null);
  return reason
    ? { type: "failed", reason, detail: (sandbox ? troubles : diskProblems)[reason], permanent: false }
    : null;
});

/** The calls that wait for a turn's news, and meanwhile copy its output to the store. */
export function watchingHandlers(tools: Toolbox): Pick<Handlers<RunCalls>, "watch" | "setUp"> {
  const nextNews = Effect.fnUntraced(function* (
    place: Place,
    attempt: Attempt,
    watch: (signal: AbortSignal) => Promise<Observation>,
  ) {
    const { follow, drain } = copierOf(tools, place, attempt);
    const news = yield* Effect.raceFirst(Effect.promise(watch), patiently(follow));
    // Whoever hears of an end, or of a request, can read all that came before it.
    if (news.type !== "checkpoint") yield* patiently(drain);
    return news;
  });

  return {
    watch: (params, attempt) =>
      atPlace(
        tools,
        params.sandbox,
        attempt,
        Effect.fnUntraced(function* (place) {
          const runner = required(params.runner);
          const obstacle = yield* begin(place, runner, turnOf(tools, place, params, attempt), attempt);
          if (obstacle !== null) return obstacle;
          const { session, approval } = params;
          return resultOf(
            yield* nextNews(place, attempt, (signal) =>
              place.runners.watch(runner, attempt.id, session, signal, approval),
            ),
          );
        }),
        { waits: true },
      ),

    setUp: (params, attempt) =>
      atPlace(
        tools,
        params.sandbox,
        attempt,
        Effect.fnUntraced(function* (place) {
          const { tenant, id } = attempt;
          const runner = required(params.runner);
          const obstacle = yield* begin(place, runner, setupTurnOf(tools, place, params, attempt), attempt);
          if (obstacle !== null) return obstacle;
          const news = yield* nextNews(place, attempt, (signal) => place.runners.watch(runner, id, null, signal));
          // One that was told to stop, as at a machine's shutdown, is as good as lost.
          if (news.type !== "exited" || news.exit.reason === "cancelled")
            return { type: "lost", started: (yield* examine(place.runners, runner, id)).started } as const;
          const { exit } = withoutAnswer(news.exit);
          return {
            type: "exited",
            exit,
            lastLines: yield* lastLines(tools.streams, { tenant, kind: "run", id }),
          } as const;
        }),
        { waits: true },
      ),
  };
}
