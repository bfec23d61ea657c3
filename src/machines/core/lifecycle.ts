import * as Schema from "effect/Schema";
import * as SchemaJITCompiler from "effect/schema/SchemaJITCompiler";
import { type AnyMachineSnapshot, type AnyStateMachine, type AnyStateNode, type StateValue } from "xstate";
import { type Entity, type Kind, nothingPending } from "./entity.ts";

/** An entity as a lifecycle's own functions see it. */
export interface View<Context> {
  readonly context: Context;
  /** Whether the entity is in this state, given as a dotted path. */
  readonly is: (path: string) => boolean;
}

/** Why an entity is not at rest. */
export interface Wait {
  readonly reason: string;
  /** It has failed, or needs a person. */
  readonly stuck?: boolean;
  /** The arguments of the `moorline` command that moves it on. */
  readonly fix?: readonly string[];
}

/** A machine, and how its entities are stored and shown. */
interface Definition<Context> {
  readonly kind: Kind;
  readonly machine: AnyStateMachine;
  readonly context: Schema.Codec<Context, unknown>;
  /** Entry n turns a snapshot of format n + 1 into the next. The current format is one more than their number. */
  readonly upgrades?: readonly ((stored: StoredSnapshot) => StoredSnapshot)[];
  readonly statuses: readonly string[];
  /** Events too frequent to be worth a journal entry. */
  readonly unjournalled?: readonly string[];
  status(view: View<Context>): string;
  /** Nothing more is owed for it or can come of it, so it may be pruned when it is old. */
  isHistory(view: View<Context>): boolean;
  /** A run that must not be pruned for as long as this entity is not history. */
  pins?(view: View<Context>): string | null;
  wait(view: View<Context>): Wait | null;
  /** What a destructive command would act on. A caller that saw something else is refused. */
  stakes?(view: View<Context>): unknown;
  /** The task whose lock it shares. */
  task?(context: Context): string;
  /** What it can be found by, apart from its id. */
  lookup?(view: View<Context>): string | null;
  /** What is wrong with it, if anything. Asked before every write and after every read. */
  violation?(view: View<Context>): string | null;
}

export interface Lifecycle<Context = unknown> extends Definition<Context> {
  readonly format: number;
  readonly initialState: StateValue;
  readonly isContext: (value: unknown) => boolean;
  /** The XState snapshot of a stored state and context. */
  readonly restore: (state: StateValue, context: unknown) => AnyMachineSnapshot;
  /** For each named entry action, the states that have it. */
  readonly askers: ReadonlyMap<string, readonly string[]>;
}

/** A snapshot as it is stored. */
export interface StoredSnapshot {
  readonly format: number;
  readonly state: StateValue;
  readonly context: unknown;
  readonly pending: Entity["pending"];
  readonly stuckSince?: number | undefined;
}

/** An upgrade that gives a context the fields that it lacks. */
export function adding<Context>(
  fields: (stored: View<Context>) => Partial<Context>,
): (stored: StoredSnapshot) => StoredSnapshot {
  return (stored) => {
    const context = stored.context as Context;
    return { ...stored, context: { ...context, ...fields(viewOf({ state: stored.state, context })) } };
  };
}

/** `Schema.is`, compiled on first use, for what is checked on every read. */
export function quickGuard(schema: Schema.Top): (value: unknown) => boolean {
  const type = Schema.toType(schema);
  SchemaJITCompiler.enable(type.ast);
  return Schema.is(type);
}

export function stateNodes(node: AnyStateNode): AnyStateNode[] {
  return [node, ...Object.values<AnyStateNode>(node.states).flatMap(stateNodes)];
}

export function defineLifecycle<Context>(definition: Definition<Context>): Lifecycle<Context> {
  const askers = new Map<string, string[]>();
  for (const node of stateNodes(definition.machine.root)) {
    for (const action of node.entry) {
      if (typeof action === "object")
        askers.set(action.type, [...(askers.get(action.type) ?? []), node.path.join(".")]);
    }
  }
  // Resolving a state walks the chart, and there are only so many states.
  const resolved = new Map<string, AnyMachineSnapshot>();
  const restore: Lifecycle["restore"] = (value, context) => {
    const key = JSON.stringify(value);
    const snapshot = resolved.get(key) ?? definition.machine.resolveState({ value, context: {} });
    resolved.set(key, snapshot);
    return { ...snapshot, context };
  };
  return {
    ...definition,
    restore,
    format: (definition.upgrades?.length ?? 0) + 1,
    initialState: definition.machine.resolveState({ value: {}, context: {} }).value,
    isContext: quickGuard(definition.context),
    askers,
  };
}

/** XState's `matchesState`, without parsing the path anew each time: every write asks this dozens of times. */
function isIn(state: StateValue, path: string): boolean {
  let inner: StateValue | undefined = state;
  for (const key of (paths[path] ??= path.split("."))) {
    inner = typeof inner === "string" ? (inner === key ? {} : undefined) : inner[key];
    if (inner === undefined) return false;
  }
  return true;
}
const paths: Record<string, readonly string[]> = {};

export function viewOf<Context>({ state, context }: Pick<Entity<Context>, "state" | "context">): View<Context> {
  return { context, is: (path) => isIn(state, path) };
}

/** An entity before its first step. */
export function unborn(lifecycle: Lifecycle, id: string, context: unknown): Entity {
  const { kind, initialState } = lifecycle;
  return { kind, id, version: 0, state: initialState, context, pending: nothingPending, since: 0 };
}

/** The active leaf states as text, such as `pending_cleanup.stopping`. */
export function stateName(state: StateValue): string {
  if (typeof state === "string") return state;
  return Object.keys(state)
    .sort()
    .flatMap((key) =>
      stateName(state[key] ?? "")
        .split(" ")
        .map((inner) => `${key}.${inner}`),
    )
    .join(" ");
}
