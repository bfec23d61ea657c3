import type { AnyTransitionDefinition } from "xstate";
import { stateName } from "../../machines/core/states.ts";
import { eventLabel } from "../../machines/core/timers.ts";

/** What XState's `and`, `or`, `not` and `stateIn` carry, beside being functions of those names. */
interface Composite {
  readonly name: string;
  readonly guards?: readonly unknown[];
  readonly stateValue?: Parameters<typeof stateName>[0];
}

function guardText(guard: unknown, isNested = false): string {
  if (typeof guard === "string") return guard;
  if (typeof guard !== "function") return (guard as { type: string }).type;
  const { name, guards, stateValue } = guard as Composite;
  if (stateValue !== undefined) return `in ${stateName(stateValue).replace("#", "")}`;
  // A function that is written in place takes the name of its property, or has none.
  if (guards === undefined) return name === "guard" || name === "" ? "…" : name;
  const parts = guards.map((each) => guardText(each, true));
  if (name === "not") return `not ${parts.join("")}`;
  const joined = parts.join(` ${name} `);
  return isNested ? `(${joined})` : joined;
}

/** A transition's event and guard. `position` is its place among the state's transitions for that event. */
export function labelOf({ eventType, guard }: AnyTransitionDefinition, position: number): string {
  const condition = guard === undefined ? (position > 0 ? "[else]" : "") : `[${guardText(guard)}]`;
  // Written under another label, a bare guard would seem to be that one's.
  const event = eventType === "" && guard !== undefined ? "if" : eventLabel(eventType);
  return `${event} ${condition}`.trim();
}
