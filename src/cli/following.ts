import { setTimeout as sleep } from "node:timers/promises";
import type { Explanation } from "../kinds/index.ts";
import { cliLimits } from "../limits.ts";
import type { TranscriptEvent } from "../runner/transcript/events.ts";
import type { Client } from "./client.ts";
import { toFailure } from "./failure.ts";
import { note } from "./terminal.ts";

/** Repeats a read until it is answered, through a restart of the supervisor or its database. */
async function persist<A>(read: () => Promise<A>): Promise<A> {
  for (let absences = 0; ; ) {
    try {
      return await read();
    } catch (thrown) {
      const { code, retryable } = toFailure(thrown);
      absences = code === "busy" ? 0 : absences + 1;
      if (!retryable || absences * cliLimits.reconnectMs > cliLimits.absenceMs) throw thrown;
      if (absences === 1) note("The supervisor is away, and the run goes on without it. Waiting for it to come back.");
      await sleep(cliLimits.reconnectMs);
    }
  }
}

export function runEnded(client: Client, id: string): Promise<Explanation<"run">> {
  return persist(() => client.get("wait", { kind: "run", id })) as Promise<Explanation<"run">>;
}

/** Something that is read in pages, from a position that each page moves on. */
interface Paged<Page, Position> {
  readonly start: Position;
  readonly after: (page: Page) => Position;
  readonly read: (from: Position) => Promise<Page>;
  readonly stream: (from: Position) => AsyncIterable<Page>;
}

/** Each page once: what there is so far, or with `follow` all until the run has ended. */
async function* pagesOf<Page extends { readonly ended: boolean }, Position>(
  paged: Paged<Page, Position>,
  follow: boolean,
): AsyncGenerator<Page> {
  let position = paged.start;
  const read = () => paged.read(position);
  for (let page = await read(); !page.ended; page = await (follow ? persist(read) : read())) {
    const caughtUp = paged.after(page) === position;
    position = paged.after(page);
    if (!caughtUp) yield page;
    else if (!follow) return;
    else {
      const from = position;
      for await (const streamed of paged.stream(from)) {
        position = paged.after(streamed);
        yield streamed;
      }
      if (position === from) await sleep(cliLimits.reconnectMs);
    }
  }
}

export async function* logOf(client: Client, runId: string, follow: boolean, last?: number): AsyncGenerator<string> {
  const start = last === undefined ? 0 : (await client.get("runs/log", { runId, last })).offset;
  const read = (offset: number) => client.get("runs/log", { runId, offset });
  const stream = (offset: number) => client.stream("runs/log", { runId, offset });
  for await (const { text } of pagesOf({ start, read, stream, after: (page) => page.nextOffset }, follow)) yield text;
}

export async function* transcriptOf(client: Client, runId: string, follow: boolean): AsyncGenerator<TranscriptEvent> {
  const read = (cursor?: string) => client.get("runs/transcript", { runId, cursor });
  const stream = (cursor?: string) => client.stream("runs/transcript", { runId, cursor });
  const pages = pagesOf({ start: undefined, read, stream, after: (page) => page.nextCursor }, follow);
  for await (const { events } of pages) yield* events;
}
