import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { deciding, UnitOfWork } from "../actors/unit-of-work.ts";
import { firstLineOf } from "../causes.ts";
import type { Fx } from "../errors.ts";
import { MoorlineError, refusal } from "../errors.ts";
import type { EntityAnswer } from "../kinds/core/kind.ts";
import type { CommandOf, InputOf, OwnKind } from "../kinds/core/own.ts";
import { requireSeen } from "../kinds/core/seen.ts";
import type { Toolbox } from "../kinds/core/toolbox.ts";
import { asStoredExactly } from "../machines/core/context.ts";
import type { Ref } from "../machines/core/entity.ts";
import { unborn } from "../machines/core/lifecycle.ts";
import { step } from "../machines/core/step.ts";
import { Id } from "../machines/core/text.ts";
import { parse } from "../scalars.ts";
import type { CallOptions } from "../sql/transaction.ts";
import { answerFor } from "./fixes.ts";
import * as inputs from "./inputs.ts";
import { forAnyKind, kindNamed, Registry } from "./registry.ts";

type Given<Input> = undefined extends Input ? { readonly input?: Input } : { readonly input: Input };

/** What `create` takes. */
export type Creation<K extends OwnKind> = { readonly kind: K; readonly id: string } & Given<InputOf<K>>;

/** What `send` takes. */
export interface Sending<K extends OwnKind> {
  readonly kind: K;
  readonly id: string;
  readonly event: CommandOf<K>;
  /** The `seen` of an explanation. With it, the event is refused as `conflict` if the entity has changed. */
  readonly seen?: string | undefined;
}

/** Commands for the host's own kinds. */
export interface OwnCommands {
  /** Starts an entity from its machine's `input`. One that exists is left as it is, and the answer says `unchanged`. */
  readonly create: <K extends OwnKind>(input: Creation<K>, options?: CallOptions) => Fx<EntityAnswer>;
  /** Sends an entity an event. It is refused as `not_accepted` if the entity's state has no transition for it. */
  readonly send: <K extends OwnKind>(input: Sending<K>, options?: CallOptions) => Fx<EntityAnswer>;
}

const Followed = Schema.Struct({ task: Id });

function stored<A>(name: string, value: A): Fx<A> {
  const kept = asStoredExactly(name, value);
  if ("problem" in kept) return Effect.fail(refusal("invalid_input", kept.problem));
  return Effect.succeed(value === undefined ? value : (kept.value as A));
}

/** The host's machine is run on input from outside, so what it throws is the input's refusal. */
function refusingThrows<A>({ kind, id }: Ref, command: Fx<A>): Fx<A> {
  return Effect.catchDefect(command, (cause) =>
    Effect.fail(
      new MoorlineError({
        code: "invalid_input",
        message: `${kind} ${id}: its machine threw: ${firstLineOf(cause)}`,
        cause,
      }),
    ),
  );
}

export function makeOwnCommands({ gateway: { command }, node }: Toolbox, registry: Registry["Service"]): OwnCommands {
  const own = (kind: string) =>
    Effect.filterOrFail(
      Effect.map(kindNamed(registry, kind), ({ lifecycle }) => lifecycle),
      ({ isOwn }) => isOwn === true,
      () => refusal("invalid_input", `kind: ${kind} is built in, and has commands of its own`),
    );

  const create = Effect.fnUntraced(function* ({ kind, id, input }: typeof inputs.Create.Type, unit: UnitOfWork) {
    const lifecycle = yield* own(kind);
    const event = { type: "create", input: yield* stored("input", input) };
    // Its task comes first in the lock order, and only its first step can say which that is.
    const born = yield* deciding(() => step(lifecycle, unborn(lifecycle, id, {}), event, node.moment()).entity);
    const leader = lifecycle.leader?.(born.context);
    if (leader !== undefined) yield* unit.get("task", (yield* parse(Followed, { task: leader.id })).task);
    const existing = yield* unit.find(kind, id, true);
    if (existing !== null) return { kind, id, status: existing.status, unchanged: true } as const;
    yield* unit.send({ kind, id, event, create: {} });
    return yield* answerFor(unit, { kind, id });
  });

  const send = Effect.fnUntraced(function* ({ kind, id, event, seen }: typeof inputs.Send.Type, unit: UnitOfWork) {
    const { effects } = yield* own(kind);
    if (["xstate", "task", ...effects].some((prefix) => event.type.startsWith(`${prefix}.`)))
      return yield* refusal("invalid_input", `event.type: ${event.type} is sent only by Moorline`);
    yield* requireSeen(unit, { kind, id }, seen);
    yield* unit.send({ kind, id, event: yield* stored("event", event) });
    return yield* answerFor(unit, { kind, id });
  });

  return {
    create: forAnyKind(command(inputs.Create, (input, unit) => refusingThrows(input, create(input, unit)))),
    send: forAnyKind(command(inputs.Send, (input, unit) => refusingThrows(input, send(input, unit)))),
  };
}
