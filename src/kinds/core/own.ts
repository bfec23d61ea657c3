import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { StandardSchemaV1 } from "effect/StandardSchema";
import type { AnyStateMachine, ContextFrom, EventFromLogic, InputFrom, StateValue } from "xstate";
import type { Common } from "./view.ts";
import { explanationOf } from "./view.ts";

/** What comes with every call of an effect. */
export interface EffectCall {
  readonly tenant: string;
  /** The entity's. */
  readonly id: string;
  /** The same for every repeat of this call, and new each time that its state is entered. */
  readonly operationId: string;
  /** An earlier attempt was cut short or threw, and may have taken effect. */
  readonly isRepeat: boolean;
  /** Aborted when the call has timed out, its state has been left, or this node has lost its claim. */
  readonly signal: AbortSignal;
}

/** A kind's effects by name. Each returns a value, a Promise, or an Effect that needs no service. */
export type Effects = Readonly<Record<string, (params: never, call: EffectCall) => unknown>>;

/** An output reaches the machine through JSON, so a Date in it arrives as text. */
type AsJson<A> = A extends string | number | boolean
  ? A
  : A extends { toJSON(): infer Json }
    ? Json
    : A extends ReadonlyMap<unknown, unknown> | ReadonlySet<unknown> | ((...args: never) => unknown)
      ? unknown
      : A extends object
        ? { [Key in keyof A]: AsJson<A[Key]> }
        : A;

type Output<Returned> = AsJson<Returned extends Effect.Effect<infer A, unknown, unknown> ? A : Returned>;

/** What one of the host's own entities is sent when the task that it follows has ended. */
export interface TaskEnded {
  readonly type: "task.ended";
  readonly status: "done" | "cancelled";
}

/** The events that Moorline sends to a machine with these effects. Add them to its own in `setup`'s `types`. */
export type EngineEvent<E extends Effects> =
  | {
      [Name in keyof E & string]:
        | { readonly type: `${Name}.done`; readonly output: Output<Awaited<ReturnType<E[Name]>>> }
        | { readonly type: `${Name}.error`; readonly reason: string };
    }[keyof E & string]
  | TaskEnded;

/** Declares effects as named actions, for `setup`'s `actions`, so that their parameters are checked. */
export function effectActions<E extends Effects>(
  effects: E,
): {
  [Name in keyof E]: (
    args: unknown,
    params: Parameters<E[Name]> extends [] ? undefined : Parameters<E[Name]>[0],
  ) => void;
} {
  const refuse = (name: string) => () => {
    throw new Error(`${name} is an effect, which only Moorline runs`);
  };
  return Object.fromEntries(Object.keys(effects).map((name) => [name, refuse(name)])) as never;
}

/** An Effect that needs a service is a type error: provide it first. */
type SelfContained<E extends Effects> = {
  [Name in keyof E]: Awaited<ReturnType<E[Name]>> extends Effect.Effect<unknown, unknown, infer Needs>
    ? [Needs] extends [never]
      ? unknown
      : { "provide its services first": Needs }
    : unknown;
};

type ActionsOf<Machine extends AnyStateMachine> = NonNullable<Parameters<Machine["provide"]>[0]["actions"]>;

/** Each effect takes the params that the machine gives it, and returns the output that the machine expects. */
type Fitting<Machine extends AnyStateMachine, E extends Effects> = {
  [Name in keyof E & string]: [Extract<EventFromLogic<Machine>, { type: `${Name}.done` }>] extends [never]
    ? unknown
    : Extract<EngineEvent<E>, { type: `${Name}.done` }> extends EventFromLogic<Machine>
      ? ActionsOf<Machine> extends { [Key in Name]?: (args: never, params: infer Params) => void }
        ? (params: Params, call: EffectCall) => unknown
        : unknown
      : { "the machine expects": Extract<EventFromLogic<Machine>, { type: `${Name}.done` }> };
};

/** What `defineKind` takes. */
export interface KindOptions<Machine extends AnyStateMachine, E extends Effects> {
  /** Lower-case letters, digits and underscores. It is stored, so it cannot change. */
  readonly name: string;
  readonly machine: Machine;
  /** Any Standard Schema. The context is checked before each write and after each read. */
  readonly context: StandardSchemaV1<unknown, NoInfer<ContextFrom<Machine>>>;
  readonly effects?: (E & NoInfer<SelfContained<E> & Fitting<Machine, E>>) | undefined;
  /** The task that an entity follows, which must not change. When that is done or cancelled, it is sent `task.ended`. */
  readonly task?: ((context: NoInfer<ContextFrom<Machine>>) => string) | undefined;
  /**
   * Append one for each change to its states or context. Entry n turns what format n + 1 stored into the next.
   * An upgrade enters no state: it starts no timer or effect, and a call that is owed keeps its name and params.
   */
  readonly upgrades?:
    | readonly ((stored: { state: StateValue; context: unknown }) => { state: StateValue; context: unknown })[]
    | undefined;
  /** How long an effect may take. The default is 2 minutes. */
  readonly timeout?: string | number | undefined;
}

/** One of the host's own kinds. Give it to `createMoorline` in `kinds`, and to commands and queries as their `kind`. */
export interface OwnKind<Machine extends AnyStateMachine = AnyStateMachine, E extends Effects = Effects> {
  readonly name: string;
  readonly machine: Machine;
  readonly effects: E;
}

export type InputOf<K extends OwnKind> = InputFrom<K["machine"]>;

/** The events that the host may send: all but those that Moorline does. */
export type CommandOf<K extends OwnKind> = Exclude<
  EventFromLogic<K["machine"]>,
  { readonly type: EngineEvent<K["effects"]>["type"] }
>;

/** All that there is to say about one of the host's own entities. */
export type OwnExplanation<K extends OwnKind = OwnKind> = Omit<Common, "kind"> & {
  readonly kind: string;
  readonly taskId: string | null;
  readonly context: ContextFrom<K["machine"]>;
};

export const OwnExplanation = Schema.Struct({
  ...explanationOf("", {}).fields,
  kind: Schema.String,
  taskId: Schema.NullOr(Schema.String),
  context: Schema.Unknown,
});
