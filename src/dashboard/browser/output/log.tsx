import { useSignal } from "@preact/signals";
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Command, Prose } from "../parts/command.tsx";
import type { LogPage } from "../server/answers.ts";
import { whileVisible } from "../server/events.ts";
import { mayHaveGrown, stepUntilEnded } from "../server/output.ts";
import { pacing, sleep } from "../server/pacing.ts";
import { type Failure, get } from "../server/request.ts";

/** How much of its end is shown. */
const tailBytes = 100_000;
/** While the reader is away from the end nothing is dropped, so at this size nothing more is added. */
const heldBytesMax = 1_000_000;

const bytesIn = (pages: readonly LogPage[]) => (pages.at(-1)?.nextOffset ?? 0) - (pages[0]?.offset ?? 0);

function tailOf(pages: readonly LogPage[]): readonly LogPage[] {
  const end = pages.at(-1)?.nextOffset ?? 0;
  return pages.filter(({ nextOffset }) => nextOffset > end - tailBytes);
}

/** A run's log from its end on. It stays at the end, unless the reader has scrolled away: then the text stays still. */
export function Log({ runId }: { runId: string }): VNode {
  const box = useRef<HTMLPreElement>(null);
  const pages = useSignal<readonly LogPage[]>([]);
  const state = useSignal<"loading" | "growing" | "ended">("loading");
  const failure = useSignal<Failure | null>(null);
  const isAtEnd = useSignal(true);
  // A scroll event comes a frame late, so this is also asked before any text is added.
  const measure = () => {
    const { scrollHeight = 0, scrollTop = 0, clientHeight = 0 } = box.current ?? {};
    return (isAtEnd.value = scrollHeight - scrollTop - clientHeight < 8);
  };
  const toEnd = () => box.current?.scrollTo(0, box.current.scrollHeight);

  const step = async (stop: AbortSignal) => {
    while (!isAtEnd.peek() && bytesIn(pages.peek()) > heldBytesMax && !stop.aborted) await sleep(pacing.restMs, stop);
    const offset = pages.peek().at(-1)?.nextOffset;
    const next = offset === undefined ? null : await get("runs/log", { runId, offset });
    // One who follows the end is not made to sit through a flood.
    const skips = next === null || (bytesIn([next]) > tailBytes && measure());
    const page = skips ? await get("runs/log", { runId, last: tailBytes }) : next;
    if (stop.aborted) return true;
    const follows = measure();
    if (next !== null && skips && !follows) return false;
    const all = skips ? [page] : [...pages.peek(), page];
    if (page.text !== "") pages.value = follows ? tailOf(all) : all;
    state.value = page.ended ? "ended" : "growing";
    if (page.ended) return true;
    if (page.text === "") await mayHaveGrown("runs/log", { runId, offset: page.nextOffset }, stop);
    else await sleep(pacing.restMs, stop);
    return false;
  };
  useLayoutEffect(() => {
    const gone = new AbortController();
    const fail = (latest: Failure | null) => (failure.value = latest);
    whileVisible(gone.signal, (stop) => stepUntilEnded(() => step(stop), fail, stop));
    return () => gone.abort();
  }, [runId]);
  useLayoutEffect(() => void (isAtEnd.peek() && toEnd()), [pages.value]);

  const isEmpty = pages.value.length === 0;
  const remarks = {
    loading: "Loading…",
    growing: isEmpty ? "Nothing has been written yet." : "Following the log.",
    ended: isEmpty ? "Nothing was written." : "The log has ended.",
  };
  return (
    <div class="log" role="group" aria-label="Log">
      <pre ref={box} tabIndex={0} hidden={isEmpty} onScroll={measure}>
        {pages.value.map(({ offset, text }) => (
          <span key={offset}>{text}</span>
        ))}
      </pre>
      <div class="foot spread">
        <span>{failure.value ? <Prose text={failure.value.message} /> : remarks[state.value]}</span>
        {!isAtEnd.value && (
          <button class="small" onClick={toEnd}>
            Go to the end
          </button>
        )}
      </div>
      {(pages.value[0]?.offset ?? 0) > 0 && (
        <div class="foot spread">
          Only its end is shown. For all of it:
          <Command line={`moorline logs ${runId}`} />
        </div>
      )}
    </div>
  );
}
