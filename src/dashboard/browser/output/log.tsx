import { useSignal } from "@preact/signals";
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Command, Prose } from "../parts/command.tsx";
import type { LogPage } from "../server/answers.ts";
import { type Next, useOutput } from "../server/output.ts";
import { get } from "../server/request.ts";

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
  const isAtEnd = useSignal(true);
  // A scroll event comes a frame late, so this is also asked before any text is added.
  const measure = () => {
    const { scrollHeight = 0, scrollTop = 0, clientHeight = 0 } = box.current ?? {};
    return (isAtEnd.value = scrollHeight - scrollTop - clientHeight < 8);
  };
  const toEnd = () => box.current?.scrollTo(0, box.current.scrollHeight);

  const read = async (): Promise<Next> => {
    if (!measure() && bytesIn(pages.peek()) > heldBytesMax) return "soon";
    const known = pages.peek();
    const offset = known.at(-1)?.nextOffset;
    const next = offset === undefined ? null : await get("runs/log", { runId, offset });
    // One who follows the end is not made to sit through a flood.
    const skips = next === null || (bytesIn([next]) > tailBytes && measure());
    const page = skips ? await get("runs/log", { runId, last: tailBytes }) : next;
    const follows = measure();
    if (pages.peek() !== known || (skips && !follows)) return "soon";
    const all = skips ? [page] : [...known, page];
    if (page.text !== "") pages.value = follows ? tailOf(all) : all;
    state.value = page.ended ? "ended" : "growing";
    if (page.ended) return "nothing";
    return page.text === "" ? { runId, offset: page.nextOffset } : "soon";
  };
  const failure = useOutput("runs/log", read, [runId]);
  useLayoutEffect(() => {
    if (isAtEnd.peek()) toEnd();
  }, [pages.value]);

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
        <span>{failure ? <Prose text={failure.message} /> : remarks[state.value]}</span>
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
