import type { EntryOf, TranscriptEvent } from "../../../runner/transcript/events.ts";

export type Call = EntryOf<"tool_call"> & { readonly permission?: EntryOf<"permission"> };

/** One thing to show of a conversation. */
export type Turn = Exclude<TranscriptEvent, { type: "tool_call" }> | Call;

/** The last turn with more of its text, if that is what the event is. */
function continued(last: Turn | undefined, event: TranscriptEvent): Turn | null {
  if (event.type !== "message" && event.type !== "thought" && event.type !== "output") return null;
  if (last?.type !== event.type || ("stream" in last && "stream" in event && last.stream !== event.stream)) return null;
  return { ...event, text: last.text + event.text };
}

/**
 * Adds events to what is shown. Pieces of a text are joined, a call's end and its permission are put with its
 * beginning, and a plan takes the place of the one just before it.
 */
export function withEvents(shown: readonly Turn[], events: readonly TranscriptEvent[]): readonly Turn[] {
  const turns = [...shown];
  const amendCall = (id: string | undefined, news: Partial<Call>) => {
    const at = turns.findLastIndex((turn) => turn.type === "tool_call" && turn.id === id);
    if (at >= 0) turns[at] = { ...(turns[at] as Call), ...news };
    return at >= 0;
  };
  for (const event of events) {
    const last = turns.at(-1);
    if (event.type === "tool_call" && event.status !== "in_progress" && amendCall(event.id, event)) continue;
    if (event.type === "permission" && amendCall(event.toolCallId, { permission: event })) continue;
    const replacement = event.type === "plan" && last?.type === "plan" ? event : continued(last, event);
    if (replacement === null) turns.push(event);
    else turns[turns.length - 1] = replacement;
  }
  return turns;
}
