import { join } from "node:path";
import * as Effect from "effect/Effect";
import type { Attempt, Handlers, WithPayloads } from "../../actors/hosted.ts";
import { diskFaultOf, firstLineOf } from "../../causes.ts";
import { delays, pacing } from "../../limits.ts";
import type { RunCalls } from "../../machines/run/calls.ts";
import { standingOf } from "../../machines/run/recovery.ts";
import type { Exit, Runner } from "../../machines/run/runner.ts";
import { Evidence, Liveness } from "../../machines/run/runner.ts";
import type { Runners } from "../../runner/runners.ts";
import { RunnerGone } from "../../runner/runners.ts";
import { SandboxError } from "../../sandbox/sandbox.ts";
import { relatives } from "../core/read.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { logPath } from "./log-files.ts";
import type { Copier } from "./output.ts";
import { makeCopier, patiently } from "./output.ts";
import type { Place } from "./place.ts";
import { atPlace } from "./place.ts";

/** Calls a runner. That it is gone is an answer. Any other failure is a defect, and restarts the actor. */
export function callRunner<A>(call: (signal: AbortSignal) => Promise<A>): Effect.Effect<A, "gone"> {
  return Effect.catch(Effect.tryPromise({ try: call, catch: (error) => error }), (error) =>
    error instanceof RunnerGone ? Effect.fail("gone" as const) : Effect.die(error),
  );
}

export function required(runner: Runner | null): Runner {
  if (runner === null) throw new Error("the run has no runner");
  return runner;
}

/** An agent ends when its runner's pipes close. It gets a moment to do so before it counts as a survivor. */
export const examine: (runners: Runners, runner: Runner, run: string) => Effect.Effect<Evidence> = Effect.fnUntraced(
  function* (runners: Runners, runner: Runner, run: string) {
    for (let waitedMs = 0; ; waitedMs += pacing.firstReconnectMs) {
      const evidence = yield* Effect.promise(() => runners.examine(runner, run));
      if (evidence.runner !== "dead" || evidence.processes !== "alive" || waitedMs >= delays.orphanExitMs)
        return evidence;
      yield* Effect.sleep(pacing.firstReconnectMs);
    }
  },
);

/** An agent's answer is stored apart. */
export function withoutAnswer({ answer, ...exit }: Exit): { exit: Exit } & WithPayloads {
  return answer === undefined ? { exit } : { exit, payloads: { answer } };
}

export function copierOf({ streams }: Toolbox, { output, directory }: Place, { tenant, id }: Attempt): Copier {
  return makeCopier(streams, { tenant, kind: "run", id }, output, logPath(directory, tenant, id));
}

/** Whatever cannot be found in a sandbox that has been stopped went with that stop. */
function afterStop(evidence: Evidence): Evidence {
  const known = (liveness: Liveness) => (liveness === "unknown" ? "dead" : liveness);
  return { ...evidence, runner: known(evidence.runner), processes: known(evidence.processes) };
}

/** The calls that start, examine and end a runner. */
export function runnerHandlers(
  tools: Toolbox,
): Pick<Handlers<RunCalls>, "spawn" | "examine" | "setAside" | "terminate"> {
  const { config, node } = tools;
  /** These may be the last calls about a runner. A store that fails must not keep its run from ending. */
  const drain = (place: Place, attempt: Attempt) =>
    Effect.catchIf(
      copierOf(tools, place, attempt).drain,
      ({ code }) => code === "unavailable",
      () => Effect.void,
    );

  return {
    spawn: ({ identity, directory, sandbox }, attempt) =>
      atPlace(tools, sandbox, attempt, (place) => {
        const { tenant, id } = attempt;
        const request = {
          directory: directory ?? join(place.directory, "runners", identity.runner),
          identity: { tenant, ...identity },
        };
        return Effect.matchEffect(
          Effect.tryPromise({ try: (signal) => place.runners.spawn(request, signal), catch: (error) => error }),
          {
            onSuccess: (runner) =>
              Effect.succeed({ type: "done", runner, host: sandbox ? null : config.host } as const),
            onFailure: (error) => {
              if (error instanceof SandboxError) return Effect.die(error);
              node.report(error, { during: "starting a runner", tenant, id }, firstLineOf(error));
              const fault = diskFaultOf(error);
              return Effect.succeed(
                sandbox && fault ? ({ type: "adrift", reason: fault } as const) : ({ type: "failed", fault } as const),
              );
            },
          },
        );
      }),

    examine: ({ runner, sandbox, task, agent, mode, restart }, attempt) =>
      atPlace(
        tools,
        sandbox,
        attempt,
        Effect.fnUntraced(function* (place) {
          const { tenant, id } = attempt;
          const seen = yield* examine(place.runners, required(runner), id);
          // One that has finished is not watched again, so it waits for the store here.
          yield* seen.exit ? patiently(copierOf(tools, place, attempt).drain) : drain(place, attempt);
          const { exit = null, payloads } = seen.exit ? withoutAnswer(seen.exit) : {};
          const evidence = { ...(sandbox?.wasStopped ? afterStop(seen) : seen), exit };
          const [found] = yield* relatives(yield* tools.gateway.reader({ tenant }), "task", [task]);
          const standing = found === undefined ? "current" : standingOf(found.context, agent, mode);
          return { type: "done", evidence, standing, restart, tenant, owner: node.id, payloads } as const;
        }),
      ),

    setAside: ({ runner, sandbox }, attempt) =>
      atPlace(tools, sandbox, attempt, ({ runners }) =>
        Effect.as(
          Effect.promise(() => runners.setAside(required(runner))),
          { type: "done" } as const,
        ),
      ),

    terminate: ({ runner, sandbox, run }, attempt) =>
      atPlace(
        tools,
        sandbox,
        attempt,
        Effect.fnUntraced(function* (place) {
          const { survivors } = sandbox?.wasStopped
            ? { survivors: [] }
            : yield* Effect.promise((signal) => place.runners.terminate(required(runner), run, signal));
          yield* drain(place, attempt);
          return { type: "done", survivors } as const;
        }),
      ),
  };
}
