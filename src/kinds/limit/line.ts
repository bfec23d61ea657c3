import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Reader } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import { limits } from "../../limits.ts";
import { describeCap } from "../../machines/limit/books.ts";
import type { Demand } from "../../machines/limit/demand.ts";
import { sharedTenant } from "../../machines/limit/protocol.ts";
import { itemsOf, listedIn } from "../core/items.ts";
import { Item } from "../core/view.ts";
import { listingOfRun } from "../run/listing.ts";
import { obstaclesTo, PlaceInLine, readBooks } from "./standing.ts";
import { listInLine } from "./statements.ts";

/** With `more`, these are the first hundred. */
export const WaitingLine = Schema.Struct({
  items: Schema.Array(Schema.Struct({ ...Item.fields, line: PlaceInLine })),
  more: Schema.Boolean,
});
export type WaitingLine = typeof WaitingLine.Type;

export const readLine: (reader: Reader) => Fx<WaitingLine> = Effect.fnUntraced(function* (reader) {
  const { tenant } = reader;
  const found = yield* reader.run(listInLine, { tenant, limit: limits.waitersShownMax + 1 });
  if (found.rows.length === 0) return { items: [], more: false };
  const listed = listedIn(reader, found, limits.waitersShownMax);
  const { books } = yield* readBooks(reader, [tenant, sharedTenant]);
  const obstacles = listed.map(({ entity }) => {
    const call = "unreadable" in entity ? null : entity.pending.call;
    const [cap] = call === null ? [] : obstaclesTo(books, tenant, call.params as Demand);
    return cap ? describeCap(cap) : null;
  });
  const items = yield* itemsOf({ run: { view: listingOfRun } }, reader, listed);
  return {
    items: items.map((item, at) => ({ ...item, line: { limit: obstacles[at] ?? null, place: at + 1 } })),
    more: found.rows.length > items.length,
  };
});
