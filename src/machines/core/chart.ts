import type { ErrorCode } from "../../errors.ts";
import type { Message, Moment } from "./entity.ts";

/** For each effect of a machine: what it is given, and each result that it can have. */
export type Calls = Record<string, { params: { lane: string }; results: Record<string, object> }>;

/** A result without data. */
export type Nothing = Record<never, never>;

/** The results of one effect, as its handler returns them. */
export type Result<Call extends Calls[string]> = {
  [R in keyof Call["results"]]: { readonly type: R } & Call["results"][R];
}[keyof Call["results"]];

/** The results of all effects, as events: the result `done` of the effect `stop` is `stop.done`. */
type ResultEvent<C extends Calls> = {
  [K in keyof C & string]: {
    [R in keyof C[K]["results"] & string]: { readonly type: `${K}.${R}` } & C[K]["results"][R];
  }[keyof C[K]["results"] & string];
}[keyof C & string];

/** How an earlier attempt at a call was cut short, so that it may have been made without an answer. */
export type Interruption = "crash" | "graceful";

/** Offered to a machine just before each attempt at a call. If the state takes it, the call is not made. */
export interface Starting<Name extends string = string, Params = unknown> {
  readonly type: `${Name}.starting`;
  readonly params: Params;
  readonly interrupted: Interruption | null;
}

/** Everything that a machine can be sent. */
export type ChartEvent<Event, C extends Calls> = (Event | ResultEvent<C> | StartingEvent<C>) & Moment;
type StartingEvent<C extends Calls> = { [K in keyof C & string]: Starting<K, C[K]["params"]> }[keyof C & string];

export interface Refusal {
  readonly code: ErrorCode;
  readonly message: string;
}

/** Gives one entity a copy of another's payload, without reading it. */
export interface PayloadCopy {
  readonly kind: string;
  readonly name: string;
  readonly from: string;
  readonly to: string;
}

export type Outgoing = Message | null | readonly (Message | null)[];

interface Builtins {
  send: Outgoing;
  refuse: Refusal;
  copy: PayloadCopy;
  /** Accepts an event that changes nothing, such as a replay or news that came too late. */
  ignore: undefined;
}

type Declared<Params> = { [K in keyof Params]: (args: unknown, params: Params[K]) => void };

/** Declares a machine's named actions. They have no bodies: `step` returns them as data, and actors perform them. */
export function declareEffects<C extends Calls>(): Declared<Builtins & { [K in keyof C]: C[K]["params"] }> {
  return {} as never;
}

type Params<Context, Event, Value> = (args: { context: Context; event: Event }) => Value;

export function send<Context, Event>(
  params: Params<Context, Event, Outgoing>,
): { type: "send"; params: Params<Context, Event, Outgoing> } {
  return { type: "send", params };
}

/** Refuses the event, and with it the whole command that led to it. */
export function refuse<Context, Event>(
  code: ErrorCode,
  message: Params<Context, Event, string>,
): { type: "refuse"; params: Params<Context, Event, Refusal> } {
  return { type: "refuse", params: (args) => ({ code, message: message(args) }) };
}

export const ignore = { actions: "ignore" } as const;

/** The delay until a time. With no time, no timer is stored. */
export function until(at: number | null | undefined, { now }: Moment): number {
  return (at ?? Infinity) - now;
}

type Handled<State> = State extends { on: infer On } ? keyof On : never;
type Asked<State> = State extends { entry: infer Entry }
  ? Extract<Entry extends readonly (infer Action)[] ? Action : Entry, { type: string }>["type"]
  : never;
type Unhandled<State, C extends Calls, Above = never> =
  | Exclude<Extract<ResultEvent<C>["type"], `${Asked<State>}.${string}`>, Above | Handled<State>>
  | (State extends { states: infer Children }
      ? { [K in keyof Children]: Unhandled<Children[K], C, Above | Handled<State>> }[keyof Children]
      : never);

/** Fails to compile when a state asks for an effect and has no transition for one of its results. */
export function handlingEveryResult<C extends Calls>(): <State>(
  state: State & ([Unhandled<State, C>] extends [never] ? unknown : { unhandled: Unhandled<State, C> }),
) => State {
  return (state) => state;
}
