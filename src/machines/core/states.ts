import type { AnyMachineSnapshot, AnyStateMachine, AnyStateNode, StateValue } from "xstate";

/** An entity as its states' declarations see it. */
export interface View<Context, Tag extends string = string> {
  readonly context: Context;
  readonly tags: readonly Tag[];
}

/** Why an entity is not at rest. */
export interface Wait {
  readonly reason: string;
  /** It has failed, or needs a person. */
  readonly stuck?: boolean;
  /** Nothing has failed, and nothing will move it. */
  readonly idle?: true;
  /** The arguments of the `moorline` command that moves it on. */
  readonly fix?: readonly string[];
}

type Declared<Context, Tag extends string, Value> = Value | ((view: View<Context, Tag>) => Value);

/**
 * What a state's `meta` declares about an entity in it. Where several active states speak, the innermost wins, and
 * among parallel regions the last. The engine also reads two tags: `stuck`, and `ended` for an entity that will come
 * no further by itself.
 */
export interface Meta<Context, Tag extends string = string, Status extends string = string> {
  /** The default is the name of the top-level state. */
  readonly status?: Declared<Context, Tag, Status>;
  /** Null leaves it to the next state. If none has a wait, the entity is at rest. */
  readonly wait?: Declared<Context, Tag, Wait | string | null>;
  /** Nothing more is owed for it or can come of it, so it may be pruned when it is old. A final state implies this. */
  readonly history?: Declared<Context, Tag, boolean>;
}

/** All that follows from one set of active states, whatever the context. */
export interface Position {
  readonly state: StateValue;
  /** The state as text. */
  readonly name: string;
  /** XState's snapshot, with no context. */
  readonly snapshot: AnyMachineSnapshot;
  readonly tags: readonly string[];
  /** The effects that the states ask for. */
  readonly effects: ReadonlySet<string>;
  /** The events that they name. */
  readonly events: ReadonlySet<string>;
  readonly status: (view: View<unknown>) => string;
  readonly wait: (view: View<unknown>) => Wait | string | null;
  readonly isHistory: (view: View<unknown>) => boolean;
}

export function stateNodes(node: AnyStateNode): AnyStateNode[] {
  return [node, ...Object.values<AnyStateNode>(node.states).flatMap(stateNodes)];
}

export function metaOf(node: AnyStateNode): Meta<unknown> {
  return node.meta ?? {};
}

/** The names of a state's named entry actions. */
export function entryNames({ entry }: AnyStateNode): string[] {
  return entry.flatMap((action) =>
    typeof action === "function" ? [] : typeof action === "string" ? action : action.type,
  );
}

function evaluate<Value>(declared: Declared<unknown, string, Value>, view: View<unknown>): Value {
  return typeof declared === "function" ? (declared as (view: View<unknown>) => Value)(view) : declared;
}

function locate(machine: AnyStateMachine, effects: readonly string[], value: StateValue): Position {
  const snapshot: AnyMachineSnapshot = machine.resolveState({ value, context: {} });
  const nodes: AnyStateNode[] = snapshot._nodes.toSorted((a, b) => b.order - a.order);
  const declared = <Key extends keyof Meta<unknown>>(key: Key) => nodes.flatMap((node) => metaOf(node)[key] ?? []);
  const isFinal = snapshot.status === "done";
  const [status = nodes.at(-2)?.key ?? ""] = declared("status");
  const [history = isFinal] = declared("history");
  const waits = declared("wait");
  return {
    state: snapshot.value,
    name: stateName(snapshot.value),
    snapshot,
    tags: [...snapshot.tags, ...(isFinal ? ["ended"] : [])],
    effects: new Set((isFinal ? [] : nodes).flatMap(entryNames).filter((name) => effects.includes(name))),
    events: new Set(isFinal ? [] : nodes.flatMap(({ transitions }) => [...transitions.keys()])),
    status: (view) => evaluate(status, view),
    wait: (view) => waits.reduce<Wait | string | null>((found, wait) => found ?? evaluate(wait, view), null),
    isHistory: (view) => evaluate(history, view),
  };
}

/** Resolving a state walks the chart, and there are only so many states, so each is resolved once. */
export function positions(machine: AnyStateMachine, effects: readonly string[]): (state: StateValue) => Position {
  const byText = new Map<string, Position>();
  const byIdentity = new Map<StateValue, Position>();
  return (state) => {
    const known = byIdentity.get(state);
    if (known !== undefined) return known;
    const text = JSON.stringify(state);
    const position = byText.get(text) ?? locate(machine, effects, state);
    byText.set(text, position);
    byIdentity.set(position.state, position);
    return position;
  };
}

function leavesOf(state: StateValue): string[] {
  if (typeof state === "string") return [state];
  return Object.keys(state)
    .sort()
    .flatMap((key) => {
      const inner = leavesOf(state[key] ?? {});
      return inner.length === 0 ? key : inner.map((leaf) => `${key}.${leaf}`);
    });
}

/** The active leaf states as text, such as `pending_cleanup.stopping`. */
export function stateName(state: StateValue): string {
  return typeof state === "string" ? state : leavesOf(state).join(" ");
}
