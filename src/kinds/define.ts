import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import type { AnyStateMachine } from "xstate";
import { refusal } from "../errors.ts";
import { delays, limits } from "../limits.ts";
import { orRefuse } from "../machines/core/checks.ts";
import { checkContext } from "../machines/core/context.ts";
import { overlap, placeOf } from "../machines/core/flaws.ts";
import { needs } from "../machines/core/lanes.ts";
import type { Chart, Lifecycle } from "../machines/core/lifecycle.ts";
import { defineLifecycle } from "../machines/core/lifecycle.ts";
import type { ChartOf, EntityOf, Kind } from "../machines/core/protocols.ts";
import { entryNames, stateNodes } from "../machines/core/states.ts";
import { following } from "../machines/task/followers.ts";
import { Callable, Duration, parse } from "../scalars.ts";
import { handlersOf } from "./core/effects.ts";
import type { DefinedKind, KindParts } from "./core/kind.ts";
import type { Effects, KindOptions, OwnKind } from "./core/own.ts";
import { OwnExplanation } from "./core/own.ts";

type Defined = DefinedKind & OwnKind & { readonly given: object };

/** The host's own kinds are locked last, after every built-in kind that could send them a message. */
const ownRank = 100;

const having = (member: string, expected: string) =>
  Schema.declare((value): value is object => Predicate.hasProperty(value, member), { expected });

const Checked = Schema.Struct({
  name: Schema.String.check(
    Schema.isPattern(/^[a-z][a-z0-9_]{0,39}$/, {
      message: "must be 1 to 40 lower-case letters, digits and underscores",
    }),
  ),
  machine: having("getInitialSnapshot", "an XState machine"),
  context: having("~standard", "a Standard Schema"),
  effects: Schema.optional(Schema.Record(Schema.String, Callable)),
  task: Schema.optional(Callable),
  upgrades: Schema.optional(Schema.Array(Callable)),
  timeout: Schema.optional(Duration.check(Schema.isBetween({ minimum: 1, maximum: 2 ** 31 - 1 }))),
});

/** A transition for an event that only Moorline could send, and that it never would. */
function* deadTransitions(machine: AnyStateMachine, effects: Effects): Generator<string> {
  const nodes = stateNodes(machine.root);
  const askersOf = (effect: string) => nodes.filter((node) => entryNames(node).includes(effect));
  for (const node of nodes) {
    for (const event of node.transitions.keys()) {
      const [, source = "", result = ""] = /^(\w+)\.(.*)$/.exec(event) ?? [];
      const waits = `${placeOf(node)} waits for ${event}`;
      const isResult = result === "done" || result === "error";
      if (source === "task" && result !== "ended") yield `${waits}, but task.ended is a task's only event; rename it`;
      if (!Object.hasOwn(effects, source)) continue;
      if (isResult && !askersOf(source).some((asker) => overlap(asker, node)))
        yield `${waits}, and does not ask for ${source} in its entry`;
      if (!isResult && askersOf(source).length > 0)
        yield `${waits}, but ${source}.done and ${source}.error are an effect's only events; rename it`;
    }
  }
}

/** What is wrong between a chart and the rest of its definition. */
function mismatch({ effects: asked, machine }: Lifecycle, effects: Effects, followsTask: boolean): string | null {
  const missing = asked.find((name) => !Object.hasOwn(effects, name));
  if (missing !== undefined) return `a state asks for ${missing}, which is not among its effects`;
  const misnamed = asked.find((name) => !/^\w+$/.test(name) || name === "task" || name === "xstate");
  if (misnamed !== undefined) return `an effect cannot be named ${misnamed}`;
  const [dead] = deadTransitions(machine, effects);
  if (dead !== undefined) return dead;
  const hearsOfEnd = stateNodes(machine.root).some(({ transitions }) => transitions.has("task.ended"));
  if (hearsOfEnd === followsTask) return null;
  return followsTask
    ? "it follows a task, and no state has a transition for task.ended"
    : "it waits for task.ended, and has no task function";
}

/** A copy that throws where the host's machine would loop for ever, and with it the whole process. */
function bounded(machine: AnyStateMachine): AnyStateMachine {
  const maxIterations = Math.min(machine.options?.maxIterations ?? Infinity, limits.ownTransitionsMax);
  return Object.assign(machine.provide({}), { options: { ...machine.options, maxIterations } });
}

/** Fills in, for a host's own kind, the parts that a built-in kind writes by hand. */
function completed(options: KindOptions<AnyStateMachine, Effects>): Chart & KindParts {
  const { name, machine, context, upgrades, task, effects = {} } = options;
  const parsed = Effect.runSync(Effect.result(parse(Checked, options, "invalid_options")));
  if (parsed._tag === "Failure") throw refusal("invalid_options", `the kind ${name}: ${parsed.failure.message}`);
  const { timeout = delays.effectCallMs } = parsed.success;
  return {
    name,
    machine: bounded(machine),
    context,
    upgrades,
    rank: ownRank,
    isOwn: true,
    stakes: (entity) => [entity.state, entity.context],
    ...(task && following(task)),
    about: machine.root.description ?? "",
    view: {
      schema: OwnExplanation,
      actions: ["retry", "discard"],
      details: (entity) => {
        // The entity is remembered, so the caller gets a context of its own.
        const copy = orRefuse(entity, checkContext(context, JSON.parse(JSON.stringify(entity.context))));
        return Effect.succeed({ taskId: task?.(entity.context) ?? null, context: copy.context });
      },
    },
    host: (tools) => ({
      handlers: handlersOf(tools.node.lifecycleOf({ kind: name }), effects, timeout, tools),
      needs: () => [{ name: needs.kind(name) }],
    }),
  };
}

/** @internal A built-in kind: its chart, joined to its handlers, commands and view. */
export function defineKind<const Name extends Kind, S extends Schema.Top, Commands extends object = object>(
  definition: ChartOf<Name> & { readonly name: Name } & KindParts<EntityOf<Name>, S, Commands>,
): DefinedKind<Name, S, Commands>;
/**
 * Makes a kind of entity out of an XState machine. Its entities are stored, supervised and shown as runs and leases are.
 * Throws `invalid_options`, naming the cause, if the machine has something that Moorline could not honour.
 */
export function defineKind<Machine extends AnyStateMachine, E extends Effects = Record<never, never>>(
  options: KindOptions<Machine, E>,
): OwnKind<Machine, E>;
export function defineKind(given: (Chart & KindParts) | KindOptions<AnyStateMachine, Effects>): Defined {
  const isBuiltIn = "rank" in given && "view" in given;
  const definition = isBuiltIn ? given : completed(given);
  const lifecycle = defineLifecycle(definition);
  const effects = isBuiltIn ? {} : (given.effects ?? {});
  const problem = isBuiltIn ? null : mismatch(lifecycle, effects, given.task !== undefined);
  if (problem !== null) throw refusal("invalid_options", `the kind ${given.name}: ${problem}`);
  return { ...definition, lifecycle, effects, given };
}

/** @internal The same kind with other effects. The path runner watches calls through it. */
export function withEffects(kind: OwnKind, effects: Effects): DefinedKind & OwnKind {
  const options = { ...(kind as Defined).given, effects } as KindOptions<AnyStateMachine, Effects>;
  return defineKind(options) as Defined;
}
