import { signal, useSignal } from "@preact/signals";
import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { Prose } from "../parts/command.tsx";
import type { Explanation } from "../server/answers.ts";
import { type Next, useOutput } from "../server/output.ts";
import { type Failure, get } from "../server/request.ts";
import { Said, TurnView } from "./turn.tsx";
import { type Turn, withEvents } from "./turns.ts";

/** How much of a transcript's end is read at first. */
const tailBytes = 256 * 1024;
/** A page of a transcript is about that long, so one that is half as long is not the last. */
const fullPageBytes = tailBytes / 2;
/** How many turns are drawn at first, and how many more each time that the reader asks. */
const turnsAtOnce = 200;

const wakes = {
  due: "Woken as planned",
  triggered: "Woken by hand",
  signalled: "Woken by a signal",
  timed_out: "Woken as its monitor timed out",
  attempts_spent: "Woken as its monitor ran out of attempts",
};

interface Transcript {
  readonly turns: readonly Turn[];
  /** Where to read on. It is absent until the first page has come. */
  readonly cursor?: string;
  readonly isWhole: boolean;
  readonly hasEnded: boolean;
}

/** Reads a run's transcript from its start, or from near its end, and follows it until the run has ended. */
function useTranscript(runId: string, fromStart: boolean): [Transcript, Failure | null] {
  const transcript = useMemo(() => signal<Transcript>({ turns: [], isWhole: true, hasEnded: false }), [fromStart]);
  const read = async (stop: AbortSignal): Promise<Next> => {
    const known = transcript.peek();
    const position = known.cursor === undefined && !fromStart ? { last: tailBytes } : { cursor: known.cursor };
    const { events, cursor, nextCursor, ended } = await get("runs/transcript", { runId, ...position });
    if (stop.aborted) return "nothing";
    const isWhole = known.cursor === undefined ? cursor === "0" : known.isWhole;
    transcript.value = { turns: withEvents(known.turns, events), cursor: nextCursor, isWhole, hasEnded: ended };
    if (ended) return "nothing";
    if (nextCursor === cursor) return { runId, cursor };
    return JSON.stringify(events).length < fullPageBytes ? "soon" : "at once";
  };
  return [transcript.value, useOutput("runs/transcript", read, [transcript])];
}

/** Keeps a reader who has scrolled to the foot of the page there, as more is said. */
function useStayingAtFoot(turns: readonly Turn[], isLive: boolean): void {
  const foot = () => document.documentElement.scrollHeight - innerHeight;
  const wasAtFoot = useMemo(() => scrollY > 0 && foot() - scrollY < 8, [turns]);
  const hasBegun = useRef(false);
  useLayoutEffect(() => {
    if (isLive && wasAtFoot && hasBegun.current) scrollTo(0, foot());
    hasBegun.current = turns.length > 0;
  }, [turns]);
}

/** What a run's agent was told, and what it said and did. */
export function Conversation({ run }: { run: Explanation<"run"> }): VNode {
  const fromStart = useSignal(false);
  const [{ turns, cursor, isWhole, hasEnded }, failure] = useTranscript(run.id, fromStart.value);
  const askedFor = useSignal(0);
  useStayingAtFoot(turns, run.status === "running" && !fromStart.value);

  // Counted as the first page comes, so that nothing is taken away above a reader.
  const unshown = useMemo(() => turns.length - turnsAtOnce, [cursor === undefined]);
  const first = fromStart.value ? 0 : Math.max(0, unshown - askedFor.value);
  const opening = run.wake ? run.wake.notes && `The monitor's notes: ${run.wake.notes}` : run.prompt;
  return (
    <div class="conversation" role="group" aria-label="Conversation">
      {(opening || run.wake) && (
        <blockquote>
          <h4>{run.wake ? wakes[run.wake.reason] : "Prompt"}</h4>
          <Said text={opening ?? ""} />
        </blockquote>
      )}
      {first > 0 && <button onClick={() => (askedFor.value += turnsAtOnce)}>Show earlier</button>}
      {first === 0 && !isWhole && <button onClick={() => (fromStart.value = true)}>Read from the start</button>}
      {turns.slice(first).map((turn, at) => (
        <TurnView key={first + at} turn={turn} root={run.workspacePath} hasEnded={hasEnded} />
      ))}
      {turns.length === 0 && !failure && (
        <p class="remark">
          {cursor === undefined ? "Loading…" : hasEnded ? "Nothing was recorded." : "Nothing has been said yet."}
        </p>
      )}
      {failure && (
        <p class="notice bad" role="alert">
          <Prose text={failure.message} />
        </p>
      )}
    </div>
  );
}
