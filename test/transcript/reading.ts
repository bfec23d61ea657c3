import type { Moorline, TranscriptEvent } from "../../src/index.ts";

/** Waits for a run's end, and gives its log and its events, with the pieces of each text joined. */
export async function readAll(moorline: Moorline, runId: string): Promise<{ log: string; events: TranscriptEvent[] }> {
  const events: TranscriptEvent[] = [];
  const source = (event?: TranscriptEvent) => (event?.type === "output" ? event.stream : event?.type);
  for await (const page of moorline.runs.followTranscript({ runId })) {
    for (const event of page.events) {
      const last = events.at(-1);
      const continues = event.type !== "note" && "text" in event && last && "text" in last;
      if (continues && source(last) === source(event)) events.splice(-1, 1, { ...last, text: last.text + event.text });
      else events.push(event);
    }
  }
  const pages = await Array.fromAsync(moorline.runs.followLog({ runId }));
  return { log: pages.map(({ text }) => text).join(""), events };
}
