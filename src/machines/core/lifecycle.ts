import type { StandardSchemaV1 } from "effect/StandardSchema";
import type { AnyStateMachine, AnyStateNode, StateValue } from "xstate";
import { refusal } from "../../errors.ts";
import type { Call, Entity, Message, Ref } from "./entity.ts";
import { nothingPending } from "./entity.ts";
import { effectsOf, flawsOf } from "./flaws.ts";
import { quickenAssigns } from "./quick-assign.ts";
import type { Position, View, Wait } from "./states.ts";
import { metaOf, positions, stateName } from "./states.ts";

/** The part of a snapshot that an upgrade reshapes. */
export interface Stored {
  readonly state: StateValue;
  readonly context: unknown;
}

/** A run, or a spell in which a sandbox was running or stopped. */
export interface Used {
  readonly what: "run" | "running" | "stopped";
  readonly from: number;
  readonly to: number;
  readonly task: string | undefined;
  readonly agent: string | undefined;
  readonly driver: string | undefined;
  readonly inputTokens?: number;
  readonly outputTokens?: number;
  readonly cachedTokens?: number | null;
  readonly totalTokens?: number;
  readonly cost?: { readonly amount: number; readonly currency: string } | null;
}

/** A machine, and what the engine must know of it beyond what its states declare. */
export interface Chart<Context = unknown, Tag extends string = string> {
  readonly name: string;
  readonly machine: AnyStateMachine;
  readonly context: StandardSchemaV1<unknown, Context>;
  /** Entry n turns a snapshot of format n + 1 into the next. The current format is one more than their number. */
  readonly upgrades?: readonly ((stored: Stored) => Stored)[] | undefined;
  /** The call that takes the place of one that was stored in an earlier format. */
  upgradeCall?(call: Call, context: Context): Call;
  /** Its place in the lock order. Lower ranks are locked first. */
  readonly rank: number;
  /** Needed only if a state works its status out from the context. */
  readonly statuses?: readonly string[];
  /** Events too frequent to be worth a journal entry. */
  readonly unjournalled?: readonly string[];
  /** The host wrote it. Its effects name no lane, and all that it stores must first prove that it survives as JSON. */
  readonly isOwn?: true;
  /** It is only ever made on the way, by another entity's step. */
  readonly isSideJob?: true;
  /** Other entities share its lock, and it is not pruned while any of them is left. */
  readonly leads?: true;
  /** The entity whose lock it shares, which is itself if it leads. */
  leader?(context: Context): Ref;
  /** The id of an entity that must not be pruned for as long as this one is not history. */
  pins?(view: View<Context, Tag>): string | null;
  /** What a destructive command would act on. A caller that saw something else is refused. */
  stakes?(entity: Entity<Context, Tag>): unknown;
  /** What it can be found by, apart from its id. */
  lookup?(view: View<Context, Tag>): string | null;
  /** Among a tenant's calls in one lane, those with a higher priority go first. */
  priority?(context: Context): number | undefined;
  /** What it counts as, under limits. This is stored with every step, so a permit cannot be lost, or outlast its use. */
  holds?(entity: Entity<Context, Tag>): string | null;
  /** What a change has used, which is written in the same commit. `before` is null for a new entity. */
  used?(before: Entity<Context, Tag> | null, after: Entity<Context, Tag>, now: number): Used | null;
  /** What is wrong with it, if anything. Asked before every write and after every read. */
  violation?(entity: Pick<Entity<Context, Tag>, "context" | "tags" | "status">): string | null;
  /** A message that it sends as it is made, and one as it becomes history, whatever its chart does. */
  readonly notices?: { made(entity: Entity<Context>): Message; over(entity: Entity<Context>): Message };
}

/** A chart that has been read, and is ready to be stepped. */
export interface Lifecycle extends Chart {
  readonly format: number;
  readonly statuses: readonly string[];
  readonly effects: readonly string[];
  readonly initialState: StateValue;
  readonly position: (state: StateValue) => Position;
}

/** The kinds that a process knows, by name. */
export type Lifecycles = Readonly<Record<string, Lifecycle>>;

/** A state with no status of its own has its parent's, and at the top its name. */
function statusesUnder(node: AnyStateNode, inherited?: string): string[] {
  const { status = inherited } = metaOf(node) as { status?: string };
  const children = Object.values<AnyStateNode>(node.states);
  if (children.length === 0) return status === undefined ? [] : [status];
  const isNaming = node.parent === undefined && node.type === "compound";
  return children.flatMap((child) => statusesUnder(child, status ?? (isNaming ? child.key : undefined)));
}

/** Throws, naming the cause, if the engine could not honour the chart. */
export function defineLifecycle(chart: Chart): Lifecycle {
  const { name, machine, upgrades = [] } = chart;
  const effects = effectsOf(machine, chart.isOwn === true);
  const [flaw] = flawsOf(chart, effects);
  if (flaw !== undefined) throw refusal("invalid_options", `the kind ${name}: ${flaw}`);
  if (!chart.isOwn) quickenAssigns(machine);
  const position = positions(machine, effects);
  return {
    ...chart,
    format: upgrades.length + 1,
    statuses: chart.statuses ?? [...new Set(statusesUnder(machine.root))],
    effects,
    initialState: position({}).state,
    position,
  };
}

/** An upgrade that gives a context the fields that it lacks. */
export function adding<Context>(
  fields: (context: Context, state: StateValue) => Partial<Context>,
): (stored: Stored) => Stored {
  return ({ state, context }) => ({
    state,
    context: { ...(context as Context), ...fields(context as Context, state) },
  });
}

/** An entity before its first step. */
export function unborn({ name: kind, initialState: state }: Lifecycle, id: string, context: unknown): Entity {
  return { kind, id, version: 0, state, context, pending: nothingPending, status: "", tags: [], since: 0 };
}

/** Why an entity is not at rest, or null if it is. */
export function waitOf(lifecycle: Lifecycle, entity: Entity): Wait | null {
  const { kind, id, state, tags, pending } = entity;
  const position = lifecycle.position(state);
  const stuck = tags.includes("stuck");
  const wait =
    position.wait(entity) ??
    (stuck ? `it is in the state ${stateName(state)}` : pending.call && `its effect ${pending.call.type} is under way`);
  if (typeof wait !== "string") return wait;
  return stuck
    ? { reason: wait, stuck, fix: position.events.has("retry") ? ["retry", kind, id] : undefined }
    : { reason: wait };
}

export function isHistory(lifecycle: Lifecycle, entity: Entity): boolean {
  return entity.version > 0 && lifecycle.position(entity.state).isHistory(entity);
}
