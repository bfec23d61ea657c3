import { pacing } from "./pacing.ts";
import { accepted, Failure, send } from "./request.ts";

/**
 * Server-sent events, read from a plain response because `EventSource` cannot send a header.
 * It fails if the server falls silent, and hangs up when its reader leaves.
 */
export async function* events<Data>(path: string, stop: AbortSignal): AsyncGenerator<Data> {
  const hangUp = new AbortController();
  const expect = async <A>(next: Promise<A>, withinMs: number) => {
    const timer = setTimeout(() => hangUp.abort(), withinMs);
    return next.finally(() => clearTimeout(timer));
  };
  try {
    const opening = send(path, { signal: AbortSignal.any([stop, hangUp.signal]) }).then(accepted);
    const reader = (await expect(opening, pacing.answerMs)).body?.pipeThrough(new TextDecoderStream()).getReader();
    for (let unfinished = ""; reader !== undefined; ) {
      const { done, value } = await expect(reader.read(), pacing.silenceMs);
      if (done) return;
      const lines = (unfinished + value).split("\n");
      unfinished = lines.pop() ?? "";
      for (const line of lines.filter((each) => each.startsWith("data:"))) {
        const data = JSON.parse(line.slice("data:".length));
        if (data.error) throw new Failure(data.error.code, data.error.message);
        yield data;
      }
    }
  } finally {
    hangUp.abort();
  }
}

/** Runs a job whenever the page can be seen, until `stop`. A hidden page holds no connection. */
export function whileVisible(stop: AbortSignal, job: (hidden: AbortSignal) => Promise<unknown>): void {
  let shown = new AbortController();
  const restart = () => {
    shown.abort();
    shown = new AbortController();
    if (!document.hidden) void job(AbortSignal.any([stop, shown.signal]));
  };
  document.addEventListener("visibilitychange", restart, { signal: stop });
  restart();
}
