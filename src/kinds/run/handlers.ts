import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Attempt, Handlers, WithPayloads } from "../../actors/hosted.ts";
import { diskFaultOf, firstLineOf } from "../../causes.ts";
import { diskProblems } from "../../disk-health.ts";
import { MoorlineError } from "../../errors.ts";
import { delays, pacing } from "../../limits.ts";
import type { Result } from "../../machines/core/chart.ts";
import type { RunCalls } from "../../machines/run/calls.ts";
import { RunContext } from "../../machines/run/protocol.ts";
import { standingOf } from "../../machines/run/recovery.ts";
import type { Exit, Runner } from "../../machines/run/runner.ts";
import { TaskStatus } from "../../machines/task/protocol.ts";
import { runnersIn } from "../../runner/client/locate.ts";
import type { Observation, Turn } from "../../runner/runners.ts";
import { RunnerGone, type Runners } from "../../runner/runners.ts";
import { toStorable } from "../../scalars.ts";
import { lookUp } from "../../sql/reads.ts";
import { callHook, isDropped } from "../core/hook.ts";
import { relatives } from "../core/read.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { approvalPayload } from "./agent-view.ts";
import type { CannotStart } from "./launch.ts";
import { lastLines, logPath } from "./log-files.ts";
import { setupTurnOf, turnOf } from "./turn.ts";

const isDecision = Schema.is(Schema.NullOr(TaskStatus));

/** Calls a runner. That it is gone is an answer. Any other failure is a defect, and restarts the actor. */
export function callRunner<A>(call: (signal: AbortSignal) => Promise<A>): Effect.Effect<A, "gone"> {
  return Effect.catch(Effect.tryPromise({ try: call, catch: (error) => error }), (error) =>
    error instanceof RunnerGone ? Effect.fail("gone" as const) : Effect.die(error),
  );
}

function required(runner: Runner | null): Runner {
  if (runner === null) throw new Error("the run has no runner");
  return runner;
}

/** An agent ends when its runner's pipes close. It gets a moment to do so before it counts as a survivor. */
const examine = Effect.fnUntraced(function* (runners: Runners, runner: Runner, run: string) {
  for (let waitedMs = 0; ; waitedMs += pacing.firstReconnectMs) {
    const evidence = yield* Effect.promise(() => runners.examine(runner, run));
    if (evidence.runner !== "dead" || evidence.processes !== "alive" || waitedMs >= delays.orphanExitMs)
      return evidence;
    yield* Effect.sleep(pacing.firstReconnectMs);
  }
});

/** An agent's answer is stored apart. */
function withoutAnswer({ answer, ...exit }: Exit): { exit: Exit } & WithPayloads {
  return answer === undefined ? { exit } : { exit, payloads: { answer } };
}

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

export function runHandlers(tools: Toolbox): Handlers<RunCalls> {
  const { config, database, node } = tools;
  const runners = runnersIn(config.dataDir);

  /** Begins a turn, unless it has been. Gives the reason if it cannot be. */
  const begin = Effect.fnUntraced(function* (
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
    return reason ? { type: "failed", reason, detail: diskProblems[reason], permanent: false } : null;
  });

  const watch = Effect.fnUntraced(function* (params: RunCalls["watch"]["params"], attempt: Attempt) {
    const runner = required(params.runner);
    const obstacle = yield* begin(runner, turnOf(tools, params, attempt), attempt);
    if (obstacle !== null) return obstacle;
    return resultOf(
      yield* Effect.promise((signal) => runners.watch(runner, attempt.id, params.session, signal, params.approval)),
    );
  });

  const setUp = Effect.fnUntraced(function* (params: RunCalls["setUp"]["params"], attempt: Attempt) {
    const { tenant, id } = attempt;
    const runner = required(params.runner);
    const obstacle = yield* begin(runner, setupTurnOf(tools, params, attempt), attempt);
    if (obstacle !== null) return obstacle;
    const news = yield* Effect.promise((signal) => runners.watch(runner, id, null, signal));
    // One that was told to stop, as at a machine's shutdown, is as good as lost.
    if (news.type === "exited" && news.exit.reason !== "cancelled")
      return { type: "exited", exit: news.exit, lastLines: lastLines(logPath(config.dataDir, tenant, id)) } as const;
    return { type: "lost", started: (yield* examine(runners, runner, id)).started } as const;
  });

  return {
    findLeases: Effect.fnUntraced(function* ({ keys }, { tenant }) {
      const found: (string | null)[] = [];
      for (const key of keys) {
        const ids = key === null ? [] : yield* database.run(lookUp, { tenant, kind: "lease", key, limit: keys.length });
        found.push(ids.find((id) => !found.includes(id)) ?? null);
      }
      return { type: "done", found } as const;
    }),

    spawn: ({ identity, directory }, { tenant, id, context }) => {
      const payloads = (context as RunContext).spec.execution === "hosted" ? { logHost: config.host } : undefined;
      const request = {
        directory: directory ?? join(config.dataDir, "runners", identity.runner),
        identity: { tenant, ...identity },
      };
      return Effect.match(
        Effect.tryPromise({ try: (signal) => runners.spawn(request, signal), catch: (error) => error }),
        {
          onSuccess: (runner) => ({ type: "done", runner, host: config.host, payloads }) as const,
          onFailure: (error) => {
            node.report(error, { during: "starting a runner", tenant, id }, firstLineOf(error));
            return { type: "failed", fault: diskFaultOf(error) } as const;
          },
        },
      );
    },

    setUp,
    watch,

    examine: Effect.fnUntraced(function* ({ runner, task, agent, mode, restart }, { tenant, id }) {
      const seen = yield* examine(runners, required(runner), id);
      const { exit = null, payloads } = seen.exit ? withoutAnswer(seen.exit) : {};
      const evidence = { ...seen, exit };
      const [found] = yield* relatives(yield* tools.gateway.reader({ tenant }), "task", [task]);
      const standing = found === undefined ? "current" : standingOf(found.context, agent, mode);
      return { type: "done", evidence, standing, restart, tenant, owner: node.id, payloads } as const;
    }),

    setAside: ({ runner }) =>
      Effect.as(
        Effect.promise(() => runners.setAside(required(runner))),
        { type: "done" },
      ),

    terminate: ({ runner, run }) =>
      Effect.map(
        Effect.promise((signal) => runners.terminate(required(runner), run, signal)),
        ({ survivors }) => ({ type: "done", survivors }),
      ),

    arbitrate: ({ task, verdict, proposed }, { tenant, id }) => {
      const arbiter = config.hooks?.arbiter;
      if (arbiter === undefined) {
        return Effect.map(isDropped(tools, "arbiter"), (dropped) =>
          dropped ? { type: "done", status: proposed } : { type: "failed" },
        );
      }
      return Effect.match(
        callHook(tools, "arbiter", arbiter, { runId: id, taskId: task, verdict, proposed }, { tenant, deliveryId: id }),
        {
          onSuccess: (status): Result<RunCalls["arbitrate"]> =>
            isDecision(status) ? { type: "done", status } : { type: "failed" },
          onFailure: () => ({ type: "failed" }) as const,
        },
      );
    },
  };
}
