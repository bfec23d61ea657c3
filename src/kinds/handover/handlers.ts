import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import type { Attempt, Handlers } from "../../actors/hosted.ts";
import { LockingUnit } from "../../actors/locking-unit.ts";
import type { Fx, MoorlineError } from "../../errors.ts";
import { delays } from "../../limits.ts";
import type { Result } from "../../machines/core/chart.ts";
import type { Agreement, HandoverState } from "../../machines/handover/agreement.ts";
import { disprove, findAgreement } from "../../machines/handover/proof.ts";
import type { HandoverCalls, HandoverContext } from "../../machines/handover/protocol.ts";
import { hasEnded } from "../../machines/run/protocol.ts";
import type { Runners } from "../../runner/runners.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { atPlace } from "../run/place.ts";
import { callRunner } from "../run/runner.ts";

const done = { type: "done" } as const;
const orGone = <A>(effect: Effect.Effect<A, "gone">) => Effect.orElseSucceed(effect, () => ({ type: "gone" }) as const);

function agreementOf({ receipt: agreement }: HandoverContext): Agreement {
  if (agreement === null) throw new Error("the handover has no agreement");
  return agreement;
}

export function handoverHandlers(tools: Toolbox): Handlers<HandoverCalls> {
  /** A sandbox that is out of reach is waited for. Any other trouble ends the handover as a dead runner would. */
  const placed =
    <Name extends keyof HandoverCalls>(name: Name) =>
    (params: HandoverCalls[Name]["params"], attempt: Attempt): Fx<Result<HandoverCalls[Name]>> =>
      atPlace(tools, params.handover.sandbox, attempt, ({ runners }) =>
        handlersWith(tools, runners)[name](params, attempt),
      ).pipe(
        Effect.repeat({
          while: (result) => "reason" in result && result.reason === "unreachable",
          schedule: Schedule.passthrough(Schedule.spaced(delays.firstReachMs)),
        }),
        Effect.map((result) => (result.type === "adrift" ? { type: "gone" } : result) as Result<HandoverCalls[Name]>),
      );
  return {
    attach: placed("attach"),
    activate: placed("activate"),
    confirm: placed("confirm"),
    route: placed("route"),
    bootstrap: placed("bootstrap"),
    spawn: placed("spawn"),
    authenticate: placed("authenticate"),
  };
}

function handlersWith({ config, database, node }: Toolbox, runners: Runners): Handlers<HandoverCalls> {
  /** Both runs and the time, as they are once their task's lock is ours. The lock is let go before anything is done. */
  const readRuns = ({ to, from }: HandoverContext, tenant: string) =>
    database.transaction(
      Effect.fnUntraced(function* ({ run }) {
        const unit = new LockingUnit(node.lifecycles, tenant, run, {
          lockMs: config.claimTtlMs,
          idleMs: config.claimTtlMs,
        });
        yield* unit.lock([to.run, from.run].map((id) => ({ kind: "run", id })));
        const [later, earlier] = [yield* unit.find("run", to.run), yield* unit.find("run", from.run)];
        return {
          run: later?.context ?? null,
          earlier: earlier?.context ?? null,
          earlierHasEnded: earlier !== null && hasEnded(earlier.status),
          now: unit.moment.now,
        };
      }),
    );

  /** A runner that died after it had agreed has left its answer in its record, and we go forward from that. */
  const lastWord = Effect.fnUntraced(function* (handover: HandoverContext, tenant: string) {
    const { run } = yield* readRuns(handover, tenant);
    const directory = yield* Effect.promise(() => runners.readHandover(handover.runner));
    const found = findAgreement(handover, { tenant, run }, directory);
    if (found === null) return { type: "gone" } as const;
    if (typeof found === "object") return { ...done, receipt: found };
    return { type: "refused", check: found, alive: directory.processes !== "dead" } as const;
  });

  /** Makes the whole proof again, and takes the step only if it holds. */
  const proved =
    <A>(step: (handover: HandoverContext, attempt: Attempt, directory: HandoverState) => Effect.Effect<A, "gone">) =>
    (
      { handover }: { handover: HandoverContext },
      attempt: Attempt,
    ): Effect.Effect<A | { type: "refused"; check: string; alive: boolean } | { type: "gone" }, MoorlineError> =>
      Effect.gen(function* () {
        const runs = yield* readRuns(handover, attempt.tenant);
        const [directory, program] = yield* Effect.promise(() =>
          Promise.all([runners.readHandover(handover.runner), runners.program()]),
        );
        const check = disprove({ handover, ...runs, node: node.id, directory, program });
        if (check !== null) return { type: "refused", check, alive: directory.processes !== "dead" } as const;
        return yield* attempt.isClaimed() ? orGone(step(handover, attempt, directory)) : Effect.interrupt;
      });

  return {
    attach: ({ handover }, { tenant }) => {
      const { runner, from, to } = handover;
      return callRunner((signal) => runners.attach(runner, { tenant, ...from }, { tenant, ...to }, signal)).pipe(
        Effect.map((agreement) => ({ ...done, receipt: agreement })),
        Effect.catch(() => lastWord(handover, tenant)),
      );
    },
    activate: ({ handover }) =>
      orGone(
        Effect.as(
          callRunner((signal) => runners.activate(handover.runner, agreementOf(handover), signal)),
          done,
        ),
      ),
    confirm: ({ handover }) =>
      orGone(
        Effect.map(
          callRunner((signal) => runners.confirm(handover.runner, agreementOf(handover), signal)),
          (handoverId) => ({ ...done, handoverId }),
        ),
      ),

    route: proved((_handover, _occasion, { record }) =>
      Effect.succeed({ ...done, journalDigest: record?.digest ?? "" }),
    ),
    bootstrap: proved(({ runner }) =>
      Effect.as(
        callRunner(() => runners.bootstrap(runner)),
        done,
      ),
    ),
    spawn: proved(({ runner: { directory }, to }, { tenant }) =>
      Effect.map(
        callRunner((signal) => runners.spawn({ directory, identity: { tenant, ...to } }, signal)),
        (runner) => ({ ...done, runner }),
      ),
    ),
    authenticate: proved(({ runner, routes }, _occasion, { record }) =>
      routes.includes(record?.identity.run ?? "")
        ? Effect.as(
            callRunner((signal) => runners.authenticate(runner, signal)),
            done,
          )
        : Effect.fail("gone"),
    ),
  };
}
