import * as Effect from "effect/Effect";
import { runtimeOf } from "../src/api/promises.ts";
import { createMoorline } from "../src/index.ts";
import { notify } from "../src/sql/claims.ts";
import { Database } from "../src/sql/database.ts";
import { arg, type Statement } from "../src/sql/statement.ts";
import { moveClock } from "../src/testing/clock.ts";

/** The database's time, which is the only thing here that is faked. */
export interface Clock {
  /** Whether nothing is due or claimed. It paces the story, and wakes nobody. */
  isQuiet(): Promise<boolean>;
  /** Skips to a time, and says how far that was. Null if that is longer than a person would wait. */
  passTo(at: number): Promise<number | null>;
  close(): Promise<void>;
}

const hourMs = 3_600_000;

const countOwed: Statement<null, number> = {
  sql: (s) => `select count(*)::text as out, ${arg} from ${s}.schedule
    where node is not null or lane is not null or due_ms <= ${s}.now_ms()`,
};

/** It starts two hours ahead, so that `gc` spares no orphan for being young. */
export async function startClock(databaseUrl: string): Promise<Clock> {
  const moorline = await createMoorline({ databaseUrl, supervise: false, poolSize: 2 });
  const database = await runtimeOf(moorline).runPromise(Effect.service(Database));
  let offsetMs = 0;
  const advance = async (byMs: number) => {
    offsetMs += byMs;
    await Effect.runPromise(Effect.retry(moveClock(database, offsetMs, byMs), { times: 3 }));
    await Effect.runPromise(database.run(notify, { hint: "work" }));
  };
  await advance(2 * hourMs);
  return {
    isQuiet: async () => (await Effect.runPromise(database.run(countOwed, null))) === 0,
    async passTo(at) {
      const ms = Math.max(0, at - Date.now() - offsetMs);
      if (ms > hourMs) return null;
      await advance(ms);
      return ms;
    },
    close: () => moorline.close(),
  };
}
