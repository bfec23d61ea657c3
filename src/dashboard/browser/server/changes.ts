// A browser has six connections to a server, for all of its windows. So one window reads the change stream, and
// passes on what it hears. Locks need HTTPS or loopback; elsewhere each window reads for itself.
import { type Signal, signal } from "@preact/signals";
import type { Change } from "./answers.ts";
import { namedTenant } from "./credentials.ts";
import { events, whileVisible } from "./events.ts";
import { pacing, sleep } from "./pacing.ts";
import { send, timeouts, within } from "./request.ts";

export const connection: Signal<"Connecting" | "Live" | "Reconnecting"> = signal("Connecting");

/** What the reading window tells the others, which is also what it acts on itself. */
type News = Change | { readonly type: "lost" };
/** What the others tell it: that one has come into view, or has had no answer. */
type Plea = { readonly type: "joined" | "doubt" };

/** One slow request proves nothing, so this asks for what reads no table. */
function isAnswering(): Promise<boolean> {
  return within(pacing.probeMs, (signal) => send("healthz", { signal })).then(
    ({ status }) => status < 502 || status === 503,
    () => false,
  );
}

/** Reads the stream until `stop`, reconnecting with backoff. */
async function read(tell: (news: News) => void, pleas: EventTarget, stop: AbortSignal): Promise<void> {
  let line = new AbortController();
  const doubt = async (doubted: AbortController) => (await isAnswering()) || doubted.abort();
  const greet = () => tell({ type: connection.peek() === "Live" ? "resync" : "lost" });
  pleas.addEventListener("doubt", () => void doubt(line), { signal: stop });
  pleas.addEventListener("joined", () => connection.peek() !== "Connecting" && greet(), { signal: stop });

  for (let waitMs: number = pacing.firstReconnectMs; !stop.aborted; ) {
    line = new AbortController();
    try {
      for await (const change of events<Change>("api/changes", AbortSignal.any([stop, line.signal]))) {
        waitMs = pacing.firstReconnectMs;
        tell(change);
      }
    } catch {
      // Whatever the cause, the remedy is the same.
    }
    if (!stop.aborted) tell({ type: "lost" });
    await sleep(waitMs, stop);
    waitMs = Math.min(2 * waitMs, pacing.lastReconnectMs);
  }
}

/** Hears of every change in the tenant while the page can be seen, and keeps `connection` true. */
export function followChanges(onChange: (change: Change) => void, stop: AbortSignal): void {
  const name = `moorline.changes:${JSON.stringify([location.pathname, namedTenant])}`;
  const hear = (news: News) => {
    connection.value = news.type === "lost" ? "Reconnecting" : "Live";
    if (news.type !== "lost") onChange(news);
  };

  whileVisible(stop, async (hidden) => {
    const others = isSecureContext ? new BroadcastChannel(name) : null;
    const pleas = new EventTarget();
    const take = (message: News | Plea) =>
      message.type === "joined" || message.type === "doubt"
        ? pleas.dispatchEvent(new Event(message.type))
        : hear(message as News);
    const tell = (message: News | Plea) => {
      others?.postMessage(message);
      take(message);
    };
    const before = timeouts.peek();
    const unsubscribe = timeouts.subscribe((count) => count > before && tell({ type: "doubt" }));
    others?.addEventListener("message", ({ data }) => take(data));
    others?.postMessage({ type: "joined" } satisfies Plea);

    const lead = () => read(tell, pleas, hidden);
    // The request for the lock fails only when it is given up.
    await (others ? navigator.locks.request(name, { signal: hidden }, lead).catch(() => {}) : lead());
    unsubscribe();
    others?.close();
  });
}
