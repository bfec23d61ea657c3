import * as Effect from "effect/Effect";
import type { Attempt } from "../../actors/hosted.ts";
import type { MoorlineError } from "../../errors.ts";
import { delays, limits, runnerLimits } from "../../limits.ts";
import type { RunCalls } from "../../machines/run/calls.ts";
import { RunContext } from "../../machines/run/protocol.ts";
import type { Signal } from "../../machines/signal/protocol.ts";
import { askingEnvironment } from "../../runner/dialects.ts";
import type { Turn } from "../../runner/runners.ts";
import { offerOf, toolsFor } from "../../tools/offer.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { signalsOf } from "../signal/reading.ts";
import type { CannotStart } from "./launch.ts";
import { launchAt, variablesOf } from "./launch.ts";
import { logPath } from "./log-files.ts";
import type { Place } from "./place.ts";
import { storedInput } from "./stored-input.ts";
import { toolsAt } from "./tools-door.ts";

type Params = RunCalls["watch"]["params"];

function environment({ wake, stateLost, checkoutRebuilt }: Params): Record<string, string> {
  return {
    ...(wake === null ? {} : { MOORLINE_WAKE_REASON: wake.reason, MOORLINE_WAKE_NOTES: wake.notes }),
    ...(stateLost || checkoutRebuilt ? { MOORLINE_STATE_LOST: "1" } : {}),
    ...(checkoutRebuilt ? { MOORLINE_CHECKOUT_REBUILT: "1" } : {}),
  };
}

/** What an agent must be told, beside its prompt. */
function newsFor({ wake, stateLost, checkoutRebuilt }: Params, signals: readonly Signal[]): string[] {
  const lost = [
    ...(stateLost ? ["The sandbox of your earlier run is gone, and its files with it."] : []),
    ...(checkoutRebuilt
      ? ["Your checkout had vanished, and was made again from its branch. Uncommitted or unpushed work may be lost."]
      : []),
  ];
  const woken = wake?.notes ? [`You asked to be woken. Reason: ${wake.reason}. Your notes:\n${wake.notes}`] : [];
  const news = signals.map(({ key, text, payload, at }) =>
    [
      `A signal came for your task at ${at}, with the key ${JSON.stringify(key)}:`,
      text ?? [],
      payload === null ? [] : JSON.stringify(payload),
    ]
      .flat()
      .join("\n"),
  );
  return [...lost, ...woken, ...news];
}

/** Puts together what a runner needs to begin a run. */
export const turnOf: (
  tools: Toolbox,
  place: Place,
  params: Params,
  attempt: Attempt,
) => Effect.Effect<Turn, CannotStart | MoorlineError> = Effect.fnUntraced(function* (tools, place, params, attempt) {
  const { node } = tools;
  const { tenant, id } = attempt;
  const { identity, session, keepWarm, deadlineAt, noProgressMs, warmMs } = params;
  const stored = yield* storedInput(tools, attempt);
  const { env: given, secrets } = yield* variablesOf(tools, stored, params, attempt);
  const mustAsk = stored.acp !== undefined && stored.acp.permissions !== "allow";
  const env = { ...given, ...(mustAsk ? askingEnvironment(given) : {}), ...environment(params) };
  const { task, key, wake } = attempt.context as RunContext;
  const signals = yield* signalsOf(yield* tools.gateway.reader({ tenant }), task, key);
  const news = newsFor(params, signals);
  const launch = yield* launchAt(
    tools,
    place,
    params,
    { command: stored.command ?? [], env, operation: "launch" },
    attempt,
  );

  const door = yield* toolsAt(tools, place, attempt);
  const offer = offerOf(toolsFor((attempt.context as RunContext).mode));
  const { acp } = stored;
  return {
    identity: { tenant, ...identity },
    launch,
    acp: acp
      ? {
          prompt: [acp.prompt, ...news].join("\n\n"),
          followUp: wake === null ? undefined : [...news, "Carry on with your task."].join("\n\n"),
          continues: params.continues,
          permissions: acp.permissions ?? "deny",
          session,
          keepWarm,
          model: acp.model,
          mode: acp.mode,
          planning: (attempt.context as RunContext).mode === "planning",
        }
      : null,
    secrets,
    notes: params.notes,
    signals: !acp && wake !== null ? signals : undefined,
    logPath: logPath(place.directory, tenant, id),
    deadlineInMs: deadlineAt === null ? null : Math.max(1, deadlineAt - node.now()),
    noProgressMs,
    lingerMs: Math.max(delays.runnerLingerMs, warmMs ?? limits.durationMsMax),
    tools: door && { ...door, offer },
  };
});

/** The same for a set-up command. It executes in the run's sandbox, or on this machine if the host's own agent works here. */
export const setupTurnOf: (
  tools: Toolbox,
  place: Place,
  params: RunCalls["setUp"]["params"],
  attempt: Attempt,
) => Effect.Effect<Turn, CannotStart | MoorlineError> = Effect.fnUntraced(function* (tools, place, params, attempt) {
  const { tenant, id } = attempt;
  const { identity, resource, cwd, timeoutMs, notes } = params;
  const { env, secrets } = yield* variablesOf(tools, yield* storedInput(tools, attempt), params, attempt);
  const command = ["/bin/sh", "-c", params.command];
  const isHere =
    (attempt.context as RunContext).spec.execution === "hosted" &&
    place.sandbox === null &&
    !tools.drivers.get(resource.driver)?.launch;
  return {
    identity: { tenant, ...identity },
    launch:
      isHere && cwd !== null
        ? { command, env, cwd }
        : yield* launchAt(tools, place, params, { command, env, operation: "setup" }, attempt),
    acp: null,
    secrets,
    notes: [...notes, `Setting the checkout up: ${params.command}`],
    logPath: logPath(place.directory, tenant, id),
    deadlineInMs: timeoutMs,
    // The deadline comes first. This finds a runner that is frozen, and so cannot keep it.
    noProgressMs: timeoutMs + runnerLimits.answerMs,
    lingerMs: Math.max(delays.runnerLingerMs, timeoutMs),
    tools: null,
  };
});
