import * as Effect from "effect/Effect";
import type { MoorlineError } from "../errors.ts";
import type { Database } from "../sql/database.ts";

/** Sets the schema's clock ahead of the real one. Claims move with it, so that no live node seems to have died. */
export function moveClock(
  database: Database["Service"],
  offsetMs: number,
  byMs: number,
): Effect.Effect<void, MoorlineError> {
  const s = database.schema;
  return database.transaction(({ exec }) =>
    Effect.forEach(
      [
        `lock table ${s}.schedule in exclusive mode`,
        `create or replace function ${s}.now_ms() returns bigint language sql volatile
          as 'select floor(extract(epoch from clock_timestamp()) * 1000)::bigint + ${offsetMs}'`,
        `update ${s}.schedule set due_ms = due_ms + ${byMs} where node is not null`,
      ],
      exec,
      { discard: true },
    ),
  );
}
