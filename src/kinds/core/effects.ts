import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import type { Attempt, HostedKind } from "../../actors/hosted.ts";
import { classAndCode, firstLineOf } from "../../causes.ts";
import type { Fx } from "../../errors.ts";
import { asStored } from "../../machines/core/context.ts";
import { derivedId } from "../../machines/core/digest.ts";
import type { AnyEvent } from "../../machines/core/entity.ts";
import type { Lifecycle } from "../../machines/core/lifecycle.ts";
import { accepts } from "../../machines/core/step.ts";
import type { EffectCall, Effects } from "./own.ts";
import type { Toolbox } from "./toolbox.ts";

type OwnEffect = (params: unknown, call: EffectCall) => unknown;

/** An async function may return an Effect too, which would otherwise pass for its output and never be run. */
function asEffect(value: unknown): Effect.Effect<unknown, unknown> {
  return Effect.isEffect(value) ? (value as Effect.Effect<unknown, unknown>) : Effect.succeed(value);
}

/** Runs a function that returns a value, a Promise or an Effect, and aborts its signal if that is interrupted. */
function invoke(effect: OwnEffect, params: unknown, call: Omit<EffectCall, "signal">): Effect.Effect<unknown, unknown> {
  return Effect.suspend(() => {
    const controller = new AbortController();
    const returned = effect(params, { ...call, signal: controller.signal });
    const running = Effect.isEffect(returned)
      ? asEffect(returned)
      : Effect.flatMap(Effect.tryPromise({ try: async () => returned, catch: (error) => error }), asEffect);
    // In a fiber that nothing waits for, so that an Effect which will not be interrupted holds nobody up.
    return Effect.flatMap(Effect.forkDetach(running, { startImmediately: true }), (fiber) =>
      Effect.onInterrupt(
        Effect.flatMap(Fiber.await(fiber), (exit) =>
          exit._tag === "Success" ? exit : Effect.fail(Cause.squash(exit.cause)),
        ),
        () =>
          Effect.sync(() => {
            controller.abort();
            fiber.interruptUnsafe();
          }),
      ),
    );
  }).pipe(Effect.catchDefect(Effect.fail));
}

/**
 * Makes handlers of a host's effects. A throw or a timeout is the result `error` if the state has a transition for
 * that, and otherwise restarts the actor. Either way only the error's class and code are kept, never its text.
 */
export function handlersOf(
  lifecycle: Lifecycle,
  effects: Effects,
  timeoutMs: number,
  { node }: Toolbox,
): HostedKind["handlers"] {
  const handlerOf =
    (name: string, effect: OwnEffect) =>
    (params: { given: unknown }, { tenant, id, entity, interrupted }: Attempt) => {
      const { kind, pending } = entity;
      const operationId = derivedId(
        name,
        node.settings.label,
        tenant,
        kind,
        id,
        pending.call?.version,
        pending.call?.at,
      );
      const timedOut = () => Effect.fail(new Cause.TimeoutError(`it took more than ${timeoutMs} ms`));
      return invoke(effect, params.given ?? undefined, {
        tenant,
        id,
        operationId,
        isRepeat: interrupted !== null,
      }).pipe(
        Effect.timeoutOrElse({ duration: timeoutMs, orElse: timedOut }),
        Effect.matchEffect({
          onSuccess: (output): Fx<AnyEvent & Record<string, unknown>> => {
            const stored = asStored(`the output of ${name}`, output);
            if ("problem" in stored) return Effect.die(new Error(stored.problem));
            return Effect.succeed({ type: "done", output: output === undefined ? undefined : stored.value });
          },
          onFailure: (error) => {
            const reason = Object.values(classAndCode(error)).filter(Boolean).join(" ");
            node.report(error, { during: `kind ${kind}: ${name}`, tenant, id }, firstLineOf(error));
            const event = { type: `${name}.error`, reason };
            return accepts(lifecycle, entity, event, node.moment())
              ? Effect.succeed({ type: "error", reason })
              : Effect.die(new Error(`its effect ${name} failed (${reason})`));
          },
        }),
      );
    };
  return Object.fromEntries(
    Object.entries(effects).map(([name, effect]) => [name, handlerOf(name, effect as OwnEffect)]),
  );
}
