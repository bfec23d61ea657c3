import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Attempt } from "../../actors/hosted.ts";
import type { Launch } from "../../drivers/driver.ts";
import { MoorlineError } from "../../errors.ts";
import type { Result } from "../../machines/core/chart.ts";
import { driverFailures } from "../../machines/lease/failure.ts";
import type { RunCalls, Site } from "../../machines/run/calls.ts";
import { RunContext } from "../../machines/run/protocol.ts";
import { credentialVariables } from "../../providers/git/credential.ts";
import type { Turn } from "../../runner/runners.ts";
import { callHook } from "../core/hook.ts";
import { read } from "../core/read.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { asking, callDriver } from "../lease/driver.ts";
import { credentialFor } from "../workspace/requests.ts";
import type { Place } from "./place.ts";
import type { StoredInput } from "./stored-input.ts";

export type CannotStart = Extract<Result<RunCalls["watch"]>, { type: "failed" | "unreachable" }>;

const isLaunch = Schema.is(
  Schema.Struct({
    command: Schema.NonEmptyArray(Schema.String),
    env: Schema.Record(Schema.String, Schema.String),
    cwd: Schema.String,
  }),
);

const unavailable = (detail: string): CannotStart => ({
  type: "failed",
  reason: "secret_unavailable",
  permanent: false,
  detail,
});

const secretsOf = Effect.fnUntraced(function* (tools: Toolbox, names: readonly string[], { tenant, id }: Attempt) {
  const values: Record<string, string> = {};
  for (const name of names) {
    const value = yield* Effect.mapError(
      callHook(tools, "secrets", tools.config.secrets, name, { tenant, deliveryId: id }),
      () => unavailable(`the secret ${name} could not be looked up`),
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

/** The login to the server of the run's source, if the host gives it one. */
const loginOf = Effect.fnUntraced(function* (tools: Toolbox, { tenant, id, context }: Attempt) {
  const { workspace } = context as RunContext;
  if (workspace === null || tools.config.hooks?.gitCredentials === undefined) return null;
  const { source: sourceId, place } = (yield* read(yield* tools.gateway.reader({ tenant }), "workspace", workspace.id))
    .context;
  const credential = yield* Effect.mapError(
    credentialFor(tools, { sourceId, repository: place.repository, runId: id }, { tenant, deliveryId: id }),
    () => unavailable("its git login could not be looked up"),
  );
  return credential && { repository: place.repository, credential };
});

/** The variables that a run's commands are given, and the values among them that must not be shown. Secrets are read only here. */
export const variablesOf: (
  tools: Toolbox,
  stored: StoredInput,
  { identity, resource }: Site,
  attempt: Attempt,
) => Effect.Effect<{ env: Record<string, string>; secrets: string[] }, CannotStart | MoorlineError> = Effect.fnUntraced(
  function* (tools, stored, { identity, resource: { driver } }, attempt) {
    const { tenant, id } = attempt;
    const shared = yield* Effect.mapError(
      callHook(tools, "runEnv", tools.config.runEnv, { tenant, driver }, { tenant, deliveryId: id }),
      () => unavailable("the option runEnv failed"),
    );
    const secrets = yield* secretsOf(tools, stored.secrets ?? [], attempt);
    const login = yield* loginOf(tools, attempt);
    const given = Object.entries(shared).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, value] as const],
    );
    const env = { ...Object.fromEntries(given), ...stored.env, ...secrets };
    return {
      env: {
        ...env,
        ...(login && credentialVariables(login.repository, login.credential, env)),
        MOORLINE_RUN_ID: identity.run,
        MOORLINE_TASK_ID: identity.task,
      },
      secrets: [...Object.values(secrets), ...(login ? [login.credential.password] : [])],
    };
  },
);

/** How a runner executes a command inside the resource. If the runner is not in there itself, the driver says. */
export function launchAt(
  tools: Toolbox,
  { sandbox }: Place,
  { identity, resource, cwd }: Site,
  { command, env, operation }: Omit<Launch, "cwd"> & { readonly operation: string },
  attempt: Attempt,
): Effect.Effect<Turn["launch"], CannotStart> {
  if (sandbox !== null) return Effect.succeed({ command, env, cwd: cwd ?? sandbox.home });
  if (tools.drivers.get(resource.driver)?.launch === undefined) {
    const detail = `this node has no driver ${resource.driver} that can execute a command`;
    return Effect.fail({ type: "failed", reason: "driver_cannot_launch", permanent: true, detail });
  }
  const { tenant, id } = attempt;
  const { ref, generation } = resource;
  const call = {
    tenant,
    lease: identity.lease,
    operationId: `${id}.${operation}`,
    generation,
    run: id,
    agent: identity.agent,
    ref,
  };
  return callDriver(tools, asking("launch", resource, attempt), isLaunch, async (driver, limits) =>
    driver.launch?.({ ...call, ...limits, launch: { command, env, cwd } }),
  ).pipe(
    Effect.mapError((reason): CannotStart => {
      const { remedy, message: detail } = driverFailures[reason];
      return remedy === "wait"
        ? { type: "unreachable", reason }
        : { type: "failed", reason, detail, permanent: remedy === "fix" };
    }),
  );
}
