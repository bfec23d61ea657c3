import { setup } from "xstate";
import { limits } from "../../limits.ts";
import type { ChartEvent, Nothing } from "../core/chart.ts";
import { declareEffects } from "../core/chart.ts";
import type { Moment } from "../core/entity.ts";
import type { TaskEvent, TaskMeta, TaskTag } from "./protocol.ts";
import { isFinished, TaskContext, TaskStatus } from "./protocol.ts";

/** Raised within a step: `move` asks for a status, and `changed` spreads the news once all else has come to rest. */
type Internal = { type: "move"; status: TaskStatus; blockedBy: string | null } | { type: "changed" };

export const chart = setup({
  types: {} as {
    context: TaskContext;
    input: TaskContext;
    events: ChartEvent<TaskEvent | Internal, Nothing>;
    tags: TaskTag;
    meta: TaskMeta;
  },
  actions: declareEffects<Nothing>(),
  guards: {
    isQueueFull: ({ context, event }) =>
      event.type === "apply" && event.retryOf === undefined && context.queue.length >= limits.queuedRunsMax,
    isFinished: ({ context }) => isFinished(context.status),
    hasQueue: ({ context }) => context.queue.length > 0,
    isFromOwner: ({ context, event }) => "run" in event && event.run === context.owner?.run,
    wants: ({ context, event }, status: TaskStatus) =>
      event.type === "move" && event.status === status && context.status !== status,
  },
});

const at = ({ now, hooks }: Moment) => ({ now, hooks });

export const move = (
  moment: Moment,
  status: TaskStatus,
  blockedBy: string | null = null,
): Extract<Internal, { type: "move" }> & Moment => ({ type: "move", status, blockedBy, ...at(moment) }) as const;

export const changed = chart.raise(({ event }) => ({ type: "changed", ...at(event) }));
