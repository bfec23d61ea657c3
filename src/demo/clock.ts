import * as Effect from "effect/Effect";
import { connect } from "../cli/serve/database.ts";
import { migrate } from "../sql/migrate.ts";
import { moveClock } from "../testing/clock.ts";

/**
 * How slow the database's clock is when the demo starts. Putting it right makes that time pass at once, so no scene
 * races a timer. It is less than a sandbox is kept warm for.
 */
export const lagMinutes = 5;

/** Makes the schema if need be, and sets its clock this far behind the machine's. */
export function setClockBehind(databaseUrl: string, minutes: number): Promise<void> {
  return Effect.gen(function* () {
    const database = yield* connect({}, databaseUrl);
    yield* migrate(database);
    yield* moveClock(database, -minutes * 60_000, 0);
  }).pipe(Effect.scoped, Effect.runPromise);
}
