import { Refused, request } from "./api.ts";

const backoff = { firstMs: 500, longestMs: 15_000 };

/** `EventSource` cannot send a header, so server-sent events are read from a plain response. */
async function* events<Data>(response: Response): AsyncGenerator<Data> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader?.read(); chunk?.done === false; chunk = await reader?.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines.filter((each) => each.startsWith("data:"))) {
      const data = JSON.parse(line.slice("data:".length));
      if (data.error) throw new Refused(response.status, data.error.message);
      yield data;
    }
  }
}

/** What to follow, and what to do with it. */
interface Follower<Data> {
  /** Asked again for each connection. */
  readonly path: () => string;
  readonly onData: (data: Data) => void;
  readonly onDrop: (error: unknown) => void;
  readonly signal: AbortSignal;
}

/**
 * Follows a stream until the signal aborts, reconnecting with backoff.
 * A hidden tab lets go of its connection, since a browser has only six for each server.
 */
export function follow<Data>({ path, onData, onDrop, signal }: Follower<Data>): void {
  const stayConnected = async (stop: AbortSignal) => {
    for (let waitMs = backoff.firstMs; !stop.aborted; waitMs = Math.min(2 * waitMs, backoff.longestMs)) {
      try {
        for await (const data of events<Data>(await request(path(), { signal: stop }))) {
          waitMs = backoff.firstMs;
          onData(data);
        }
        throw new Error("the server closed the connection");
      } catch (error) {
        if (!stop.aborted) onDrop(error);
      }
      await new Promise((resolve) => setTimeout(resolve, waitMs));
    }
  };
  let shown = new AbortController();
  const restart = () => {
    shown.abort();
    shown = new AbortController();
    if (!document.hidden) void stayConnected(AbortSignal.any([signal, shown.signal]));
  };
  document.addEventListener("visibilitychange", restart, { signal });
  restart();
}

/** Merges requests for a job: one runs at a time, with a rest after it, and the last request is never lost. */
export function merged(job: () => Promise<void>, restMs: number): () => void {
  let wanted = false;
  let working = false;
  const work = async () => {
    working = true;
    while (wanted) {
      wanted = false;
      await job();
      await new Promise((resolve) => setTimeout(resolve, restMs));
    }
    working = false;
  };
  return () => {
    wanted = true;
    if (!working) void work();
  };
}
