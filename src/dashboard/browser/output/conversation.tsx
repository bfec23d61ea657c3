import { useSignal } from "@preact/signals";
import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { Prose } from "../parts/command.tsx";
import type { Explanation } from "../server/answers.ts";
import { whileVisible } from "../server/events.ts";
import { mayHaveGrown, stepUntilEnded } from "../server/output.ts";
import { pacing, sleep } from "../server/pacing.ts";
import { type Failure, get } from "../server/request.ts";
import { Said, TurnView } from "./turn.tsx";
import { type Turn, withEvents } from "./turns.ts";

/** How much of a transcript's end is read at first. */
const tailBytes = 256 * 1024;
/** A page of a transcript is about that long, so one that is half as long is not the last. */
const fullPageBytes = tailBytes / 2;
/** How many turns are drawn at first, and how many more each time that the reader asks. */
const turnsAtOnce = 200;

interface Transcript {
  readonly turns: readonly Turn[];
  /** Where to read on. It is absent until the first page has come. */
  readonly cursor?: string;
  readonly isWhole: boolean;
  readonly hasEnded: boolean;
}

/** Reads a run's transcript from its start, or from near its end, and follows it until the run has ended. */
function useTranscript(runId: string, fromStart: boolean): [Transcript, Failure | null] {
  const transcript = useSignal<Transcript>({ turns: [], isWhole: true, hasEnded: false });
  const failure = useSignal<Failure | null>(null);
  useLayoutEffect(() => {
    let read: Transcript = { turns: [], isWhole: true, hasEnded: false };
    const step = async (stop: AbortSignal) => {
      const position = read.cursor === undefined && !fromStart ? { last: tailBytes } : { cursor: read.cursor };
      const { events, cursor, nextCursor, ended } = await get("runs/transcript", { runId, ...position });
      if (stop.aborted) return true;
      const isWhole = read.cursor === undefined ? cursor === "0" : read.isWhole;
      read = { turns: withEvents(read.turns, events), cursor: nextCursor, isWhole, hasEnded: ended };
      transcript.value = read;
      if (ended) return true;
      if (nextCursor === cursor) await mayHaveGrown("runs/transcript", { runId, cursor }, stop);
      else if (JSON.stringify(events).length < fullPageBytes) await sleep(pacing.restMs, stop);
      return false;
    };
    const gone = new AbortController();
    const fail = (latest: Failure | null) => (failure.value = latest);
    whileVisible(gone.signal, (stop) => stepUntilEnded(() => step(stop), fail, stop));
    return () => gone.abort();
  }, [runId, fromStart]);
  return [transcript.value, failure.value];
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
  const firstShown = useSignal<number | null>(null);
  useStayingAtFoot(turns, run.status === "running" && !fromStart.value);

  // Once a reader has begun, nothing is taken away above them.
  if (firstShown.peek() === null && turns.length > 0) firstShown.value = Math.max(0, turns.length - turnsAtOnce);
  const first = firstShown.value ?? 0;
  const showEarlier = () => (firstShown.value = Math.max(0, first - turnsAtOnce));
  const opening = run.wake ? run.wake.notes : run.prompt;
  return (
    <div class="conversation" role="group" aria-label="Conversation">
      {(opening || run.wake) && (
        <blockquote>
          <h4>{run.wake ? "Woken" : "Prompt"}</h4>
          <Said text={opening ?? ""} />
        </blockquote>
      )}
      {first > 0 && <button onClick={showEarlier}>Show earlier</button>}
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
