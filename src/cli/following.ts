import { setTimeout as sleep } from "node:timers/promises";
import type { Explanation } from "../kinds/index.ts";
import { cliLimits } from "../limits.ts";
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

/** A run's log, each part once: what there is so far, or with `follow` all until the run has ended. */
export async function* logOf(client: Client, runId: string, follow: boolean): AsyncGenerator<string> {
  let offset = 0;
  const read = () => client.get("runs/log", { runId, offset });
  for (let page = await read(); !page.ended; page = await (follow ? persist(read) : read())) {
    const caughtUp = page.nextOffset === offset;
    offset = page.nextOffset;
    if (!caughtUp) yield page.text;
    else if (!follow) return;
    else {
      const from = offset;
      for await (const { text, nextOffset } of client.streamLog(runId, offset)) {
        offset = nextOffset;
        yield text;
      }
      if (offset === from) await sleep(cliLimits.reconnectMs);
    }
  }
}
