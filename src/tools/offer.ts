import type { RunContext } from "../machines/run/protocol.ts";
import { type ToolDefinition, toolDefinitions } from "./definitions.ts";

/** What an MCP client is told when it connects and lists. It is the same for a run's whole life. */
export interface Offer {
  readonly instructions: string;
  readonly tools: readonly (ToolDefinition & { readonly _meta: Readonly<Record<string, unknown>> })[];
}

const opening =
  "You are working on a task in a run that Moorline supervises. The run ends when your turn does, and your process may be stopped then.";
const waiting =
  "To wait for anything slow, such as CI, a review or a time of day, call set_task_monitor with notes for yourself, call complete_run with the verdict yielded, and end your turn. You will be woken in a new run. Do not sleep or poll, and do not use any other wake-up, scheduling or background tool, such as ScheduleWakeup or CronCreate: it will not wake you here.";
const notWaiting =
  "This run cannot ask to be woken. Do not use a wake-up or scheduling tool, such as ScheduleWakeup or CronCreate: it will not wake you here.";
const closing =
  "Call get_task_context for the current time, your task's state and the notes that you left. Before you end your turn, call complete_run once with your verdict.";

/** Claude keeps a tool behind a search unless it is marked so. */
const _meta = { "anthropic/alwaysLoad": true };

/** The tools of a run in this work mode. */
export function toolsFor(mode: RunContext["mode"]): readonly ToolDefinition[] {
  return toolDefinitions.filter(({ name }) => name !== "set_task_monitor" || mode === "standard");
}

/** The tools as MCP lists them, with instructions that mention no others of ours. */
export function offerOf(tools: readonly ToolDefinition[]): Offer {
  const mayWait = tools.some(({ name }) => name === "set_task_monitor");
  return {
    instructions: [opening, mayWait ? waiting : notWaiting, closing].join("\n\n"),
    tools: tools.map((tool) => ({ ...tool, _meta })),
  };
}
