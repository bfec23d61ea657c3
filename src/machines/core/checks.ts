import type { AnyMachineSnapshot } from "xstate";
import { firstLineOf } from "../../causes.ts";
import { MoorlineError, refusal } from "../../errors.ts";
import { asStored, checkContext } from "./context.ts";
import type { Entity, Ref } from "./entity.ts";
import type { Lifecycle } from "./lifecycle.ts";

/** Runs a machine. What a host's throws becomes a refusal that names the entity, since others may be in the same step. */
export function runMachine<A>({ isOwn }: Lifecycle, { kind, id }: Ref, run: () => A): A {
  try {
    return run();
  } catch (cause) {
    if (!isOwn) throw cause;
    // XState puts what a guard threw on a second line.
    const said = firstLineOf(cause instanceof Error ? cause.message.replace(":\n", ": ") : cause);
    throw new MoorlineError({ code: "invalid_input", message: `${kind} ${id}: its machine threw: ${said}`, cause });
  }
}

export function orRefuse<A extends object>({ kind, id }: Ref, result: A | { readonly problem: string }): A {
  if ("problem" in result) throw refusal("invalid_input", `${kind} ${id}: ${result.problem}`);
  return result;
}

/** The context that is written is one that can be read back. The built-in kinds store only JSON. */
export function contextOf(lifecycle: Lifecycle, before: Entity, { context }: AnyMachineSnapshot): unknown {
  if (context === before.context && before.version > 0) return context;
  if (!lifecycle.isOwn) return orRefuse(before, checkContext(lifecycle.context, context)).context;
  const { value } = orRefuse(before, asStored("context", context));
  const checked = orRefuse(before, checkContext(lifecycle.context, value)).context;
  const dropped = Object.keys(value ?? {}).find((key) => !(key in Object(checked)));
  if (dropped !== undefined)
    orRefuse(before, { problem: `context.${dropped}: is not in its schema, so would be lost` });
  if (before.version > 0 && lifecycle.leader?.(checked).id !== lifecycle.leader?.(before.context).id)
    orRefuse(before, { problem: "the task that it follows cannot change" });
  return checked;
}
