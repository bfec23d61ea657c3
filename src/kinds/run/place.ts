import { posix } from "node:path";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Attempt } from "../../actors/hosted.ts";
import { type Fx, type MoorlineError } from "../../errors.ts";
import { delays } from "../../limits.ts";
import type { TroubleReason, Sandbox as Where } from "../../machines/run/sandbox.ts";
import { runnersIn } from "../../runner/client/locate.ts";
import type { Runners } from "../../runner/runners.ts";
import { CallFailed, localOutput, type Output, type Sandbox, SandboxError } from "../../sandbox/index.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { answerIs, asking, callDriver } from "../lease/driver.ts";

/** Where a runner is, or is to be: on this machine, or in a sandbox. */
export interface Place {
  readonly runners: Runners;
  readonly output: Output;
  /** Ours, for runners and their logs. */
  readonly directory: string;
  readonly sandbox: Sandbox | null;
}

export interface Adrift {
  readonly type: "adrift";
  readonly reason: TroubleReason;
}

type Work<A, At> = (at: At) => Effect.Effect<A, MoorlineError, Scope.Scope>;

const isState = answerIs("running", "stopped", "in_transition", "gone");

export function isSandboxFault(error: unknown): error is SandboxError | CallFailed {
  return error instanceof SandboxError || error instanceof CallFailed;
}

/** The sandbox, for as long as the scope lasts. */
function connect({ sandboxes }: Toolbox, where: Where, { tenant, id, epoch, entity }: Attempt) {
  const { wasStopped: _, ...address } = where;
  return Effect.flatMap(
    Effect.acquireRelease(
      Effect.sync(() => new AbortController()),
      (over) => Effect.sync(() => over.abort()),
    ),
    ({ signal }) =>
      Effect.promise(
        () =>
          new Promise<Sandbox>((resolve, reject) => {
            const hold = (sandbox: Sandbox) => {
              resolve(sandbox);
              return signal.aborted
                ? Promise.resolve()
                : new Promise<void>((end) => signal.addEventListener("abort", () => end()));
            };
            sandboxes
              .use({ tenant, ...address }, { holder: `${entity.kind}/${id}`, epoch }, signal, hold)
              .catch(reject);
          }),
      ),
  );
}

/** Only the driver can say that a sandbox is gone or stopped. */
function troubleOf(tools: Toolbox, where: Where, attempt: Attempt, fault: SandboxError | CallFailed) {
  const { tenant, id } = attempt;
  const said = fault instanceof CallFailed || fault.reason === "superseded" ? "garbage" : fault.reason;
  const { lease, ref, generation } = where;
  const call = { tenant, lease, ref, generation, operationId: `${id}.inspect`, run: id, agent: null };
  tools.node.report(fault, { during: `sandbox of driver ${where.driver}`, tenant, id }, fault.message);
  return Effect.match(
    callDriver(tools, asking("inspect", where, attempt), isState, (driver, limits) =>
      driver.inspect({ ...call, ...limits }),
    ),
    {
      onSuccess: (state): TroubleReason =>
        state === "gone" || state === "stopped" ? state : state === "running" ? said : "unreachable",
      onFailure: (): TroubleReason => "unreachable",
    },
  );
}

/**
 * Does `work` in a sandbox. After a cut it is done once more, so it must be safe to repeat. Only work that `waits` for
 * news outlasts any number of cuts: any other may be one that the sandbox will never finish, which its run must hear of.
 */
export function inSandbox<A>(
  tools: Toolbox,
  where: Where,
  attempt: Attempt,
  work: Work<A, Sandbox>,
  { waits = false } = {},
): Fx<A | Adrift> {
  const once = (onConnected: () => void) =>
    connect(tools, where, attempt).pipe(
      Effect.tap(() => Effect.sync(onConnected)),
      Effect.flatMap(work),
      Effect.scoped,
      Effect.catchDefect((defect) => (isSandboxFault(defect) ? Effect.succeed(defect) : Effect.die(defect))),
    );
  return Effect.gen(function* () {
    // The first may be one that was kept from an earlier call, and has died since.
    for (let isFirst = true; ; isFirst = false) {
      let connectedAt = Infinity;
      const outcome = yield* once(() => (connectedAt = tools.node.uptime()));
      if (!isSandboxFault(outcome)) return outcome;
      const lastedMs = tools.node.uptime() - connectedAt;
      const mayRepeat = isFirst ? lastedMs >= 0 : waits && lastedMs >= delays.soundConnectionMs;
      if (mayRepeat && outcome instanceof SandboxError && outcome.reason === "unreachable") continue;
      return { type: "adrift", reason: yield* troubleOf(tools, where, attempt, outcome) } as const;
    }
  });
}

export function atPlace<A>(
  tools: Toolbox,
  where: Where | undefined,
  attempt: Attempt,
  work: Work<A, Place>,
  options?: { readonly waits: boolean },
): Fx<A | Adrift> {
  const { dataDir } = tools.config;
  if (where === undefined)
    return Effect.scoped(work({ runners: runnersIn(dataDir), output: localOutput, directory: dataDir, sandbox: null }));
  return inSandbox(
    tools,
    where,
    attempt,
    (sandbox) =>
      work({
        runners: sandbox.runners,
        output: sandbox.output,
        directory: posix.join(sandbox.home, ".moorline"),
        sandbox,
      }),
    options,
  );
}
