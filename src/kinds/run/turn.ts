import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Attempt } from "../../actors/hosted.ts";
import type { MoorlineError } from "../../errors.ts";
import { delays, limits } from "../../limits.ts";
import type { Result } from "../../machines/core/chart.ts";
import { driverFailures } from "../../machines/lease/failure.ts";
import type { RunCalls } from "../../machines/run/protocol.ts";
import { RunContext } from "../../machines/run/protocol.ts";
import type { Signal } from "../../machines/signal/protocol.ts";
import { askingEnvironment } from "../../runner/dialects.ts";
import type { Turn } from "../../runner/runners.ts";
import { readPayload } from "../../sql/reads.ts";
import { readTokenKey } from "../../sql/settings.ts";
import { offerOf, toolsFor } from "../../tools/offer.ts";
import { signRunToken } from "../../tools/token.ts";
import { callHook } from "../core/hook.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { asking, callDriver } from "../lease/driver.ts";
import { signalsOf } from "../signal/reading.ts";
import { StartRun } from "./inputs.ts";
import { logPath } from "./log-files.ts";

/** A run's `input` payload. */
export interface StoredInput {
  readonly input?: unknown;
  readonly command?: readonly string[];
  readonly acp?: (typeof StartRun.Type)["acp"];
  readonly env?: Readonly<Record<string, string>>;
  /** Names only. Their values are looked up as the agent starts. */
  readonly secrets?: readonly string[];
}

type CannotStart = Extract<Result<RunCalls["watch"]>, { type: "failed" | "unreachable" }>;

type Params = RunCalls["watch"]["params"];

const isLaunch = Schema.is(
  Schema.Struct({
    command: Schema.NonEmptyArray(Schema.String),
    env: Schema.Record(Schema.String, Schema.String),
    cwd: Schema.String,
  }),
);

function environment({ identity, wake, stateLost, checkoutRebuilt }: Params): Record<string, string> {
  return {
    MOORLINE_RUN_ID: identity.run,
    MOORLINE_TASK_ID: identity.task,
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

const secretsOf = Effect.fnUntraced(function* (tools: Toolbox, names: readonly string[], { tenant, id }: Attempt) {
  const values: Record<string, string> = {};
  for (const name of names) {
    const value = yield* Effect.mapError(
      callHook(tools, "secrets", tools.config.secrets, name, { tenant, deliveryId: id }),
      (): CannotStart => ({
        type: "failed",
        reason: "secret_unavailable",
        permanent: false,
        detail: `the secret ${name} could not be looked up`,
      }),
    );
    if (typeof value !== "string") {
      return yield* Effect.fail<CannotStart>({
        type: "failed",
        reason: "secret_missing",
        permanent: true,
        detail: `the secret ${name} is not set for the supervisor`,
      });
    }
    values[name] = value;
  }
  return values;
});

/** Puts together what a runner needs to begin a run. This is the only place where payloads and secrets are read. */
export const turnOf: (
  tools: Toolbox,
  params: Params,
  attempt: Attempt,
) => Effect.Effect<Turn, CannotStart | MoorlineError> = Effect.fnUntraced(function* (tools, params, attempt) {
  const { config, database, node } = tools;
  const { tenant, id } = attempt;
  const { identity, resource, session, keepWarm, deadlineAt, noProgressMs, warmMs, cwd } = params;
  const stored = (yield* database.run(readPayload, { tenant, kind: "run", id, name: "input" })) as StoredInput;
  const secrets = yield* secretsOf(tools, stored.secrets ?? [], attempt);
  const mustAsk = stored.acp !== undefined && stored.acp.permissions !== "allow";
  const given = { ...stored.env, ...secrets };
  const env = { ...given, ...(mustAsk ? askingEnvironment(given) : {}), ...environment(params) };
  const { task, key, wake } = attempt.context as RunContext;
  const signals = yield* signalsOf(yield* tools.gateway.reader({ tenant }), task, key);
  const news = newsFor(params, signals);

  if (tools.drivers.get(resource.driver)?.launch === undefined) {
    const detail = `this node has no driver ${resource.driver} that can execute a command`;
    return yield* Effect.fail<CannotStart>({ type: "failed", reason: "driver_cannot_launch", permanent: true, detail });
  }
  const { ref, generation } = resource;
  const call = {
    tenant,
    lease: identity.lease,
    operationId: `${id}.launch`,
    generation,
    run: id,
    agent: identity.agent,
    ref,
  };
  const launch = yield* callDriver(tools, asking("launch", resource, attempt), isLaunch, async (driver, limits) =>
    driver.launch?.({ ...call, ...limits, launch: { command: stored.command ?? [], env, cwd } }),
  ).pipe(
    Effect.mapError((reason): CannotStart => {
      const { remedy, message: detail } = driverFailures[reason];
      return remedy === "wait"
        ? { type: "unreachable", reason }
        : { type: "failed", reason, detail, permanent: remedy === "fix" };
    }),
  );

  const url = config.toolsUrl();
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
    secrets: Object.values(secrets),
    signals: !acp && wake !== null ? signals : undefined,
    logPath: logPath(config.dataDir, tenant, id),
    deadlineInMs: deadlineAt === null ? null : Math.max(1, deadlineAt - node.now()),
    noProgressMs,
    lingerMs: Math.max(delays.runnerLingerMs, warmMs ?? limits.durationMsMax),
    tools:
      url === undefined
        ? null
        : { url, token: signRunToken(yield* database.run(readTokenKey, null), tenant, id), offer },
  };
});
