import type { EntryOf, TranscriptEvent } from "../../../runner/transcript/events.ts";

export type Call = EntryOf<"tool_call"> & {
  /** It was put to a person. */
  readonly wasAsked?: true;
  readonly permission?: EntryOf<"permission">;
};

/** One thing to show of a conversation. */
export type Turn = Exclude<TranscriptEvent, { type: "tool_call" }> | Call;

/** The last turn with more of its text, if that is what the event is. */
function continued(last: Turn | undefined, event: TranscriptEvent): Turn | null {
  if (event.type !== "message" && event.type !== "thought" && event.type !== "output") return null;
  if (last?.type !== event.type || ("stream" in last && "stream" in event && last.stream !== event.stream)) return null;
  return { ...event, text: last.text + event.text };
}

/** What the runner notes as it puts a request to a person. */
const waitingNote = ({ title, tool }: Call | EntryOf<"permission">) => `Waiting for approval: ${title} (${tool})`;

/** The call that a note says is waiting, if the agent has announced it. */
function askedAbout(turns: readonly Turn[], note: string): string | undefined {
  const calls = turns.filter((turn): turn is Call => turn.type === "tool_call" && turn.status === "in_progress");
  return calls.find((call) => !call.wasAsked && !call.permission && waitingNote(call) === note)?.id;
}

/**
 * Adds events to what is shown. Pieces of a text are joined, a call's end and its permission are put with its
 * beginning, and a plan takes the place of the one just before it. That a request waits is said only until
 * it is answered.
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
    if (event.type === "permission") {
      const outdated = turns.findLastIndex((turn) => turn.type === "note" && turn.text === waitingNote(event));
      if (outdated >= 0) turns.splice(outdated, 1);
      if (amendCall(event.toolCallId, { permission: event })) continue;
    }
    if (event.type === "note" && amendCall(askedAbout(turns, event.text), { wasAsked: true })) continue;
    const replacement = event.type === "plan" && last?.type === "plan" ? event : continued(last, event);
    if (replacement === null) turns.push(event);
    else turns[turns.length - 1] = replacement;
  }
  return turns;
}
