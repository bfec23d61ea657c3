import { describe, queryOf } from "./api.ts";
import { fill, h, visible } from "./dom.ts";
import { card, sentence } from "./parts.ts";
import { follow } from "./stream.ts";

const shownCharsMax = 200_000;

interface LogPage {
  readonly text: string;
  readonly nextOffset: number;
  readonly ended: boolean;
}

/**
 * A run's log, followed until it ends. It stays scrolled to the end unless the reader has scrolled away. A host may
 * never write one, so a hosted run's is not shown before it has some text.
 */
export function log(runId: string, isHosted: boolean, signal: AbortSignal): HTMLElement {
  const text = new Text();
  const output = h("pre", { class: "log", tabindex: "0" }, text);
  const note = h("p", { class: "note" }, "Waiting for output…");
  const shown = card("Log", output, note);
  shown.hidden = isHosted;
  const finished = new AbortController();
  let offset = 0;
  let cut = "";

  const onData = (page: LogPage) => {
    const atEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 8;
    offset = page.nextOffset;
    if (offset > 0) shown.hidden = false;
    text.appendData(visible(page.text));
    if (text.length > shownCharsMax) {
      text.deleteData(0, text.length - shownCharsMax);
      cut = " Only its end is shown; moorline logs prints all of it.";
    }
    if (atEnd) output.scrollTop = output.scrollHeight;
    fill(note, page.ended ? "The log has ended." : "Following the log.", cut);
    if (page.ended) finished.abort();
  };
  follow({
    path: () => `api/runs/log/stream${queryOf({ runId, offset })}`,
    onData,
    onDrop: (error) => fill(note, sentence(describe(error))),
    signal: AbortSignal.any([signal, finished.signal]),
  });
  return shown;
}
