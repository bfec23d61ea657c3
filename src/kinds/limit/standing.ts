import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Reader } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import { limits } from "../../limits.ts";
import type { Entity } from "../../machines/core/entity.ts";
import { Books, type Cap, describeCap, type Limit } from "../../machines/limit/books.ts";
import { type Demand, lines } from "../../machines/limit/demand.ts";
import { isShared, Scope, sharedTenant } from "../../machines/limit/protocol.ts";
import { holdingIn, holdingsFor } from "./allot.ts";
import { countAhead, readQueues, readStanding } from "./statements.ts";

const { String: Text, Int, NullOr, Struct } = Schema;

export const LimitTerms = Struct({
  scope: Scope,
  name: NullOr(Text),
  running: NullOr(Int),
  leases: NullOr(Int),
  weight: NullOr(Int),
});

export const LimitStanding = Struct({
  ...LimitTerms.fields,
  /** Null for one that all tenants share. */
  tenant: NullOr(Text),
  /** What counts against it now. Null where it sets no number. */
  inUse: Struct({ running: NullOr(Int), leases: NullOr(Int) }),
  /** How many runs and leases wait for it. */
  waiting: Int,
}).annotate({ identifier: "Limit" });
export type LimitStanding = typeof LimitStanding.Type;

export const PlaceInLine = Struct({
  /** In words. Null if no limit stands in its way just now. */
  limit: NullOr(Text),
  /** Among its tenant's waiting runs, from 1. */
  place: Int,
});

export const readBooks: (reader: Reader, tenants: readonly string[] | null) => Fx<{ all: Limit[]; books: Books }> =
  Effect.fnUntraced(function* ({ run }, tenants) {
    const standing = yield* run(readStanding, { tenants });
    const all: Limit[] = standing.limits.map(({ tenant, context }) => ({ ...context, tenant }));
    const books = new Books(all);
    for (const group of standing.held) books.count(group.tenant, holdingIn(group), group.count);
    return { all, books };
  });

/** The caps that have no room for all that is asked. One that is bound to no machine yet may go to any. */
export function obstaclesTo(books: Books, tenant: string, demand: Demand): Cap[] {
  const asked = holdingsFor(demand, demand.host).flatMap((holding) => books.capsOn(tenant, holding));
  const full = [...new Set(asked)].filter((cap) => cap.now + asked.filter((other) => other === cap).length > cap.most);
  const isFullNode = ({ limit, now, most }: Cap) => limit.scope === "node" && now >= most;
  return full.length > 0 || demand.host !== null ? full : books.all().filter(isFullNode);
}

export const listLimits: (reader: Reader, ofAll: boolean) => Fx<LimitStanding[]> = Effect.fnUntraced(
  function* (reader, ofAll) {
    const { tenant } = reader;
    const { all, books } = yield* readBooks(reader, ofAll ? null : [tenant]);
    const waiting = new Map<Limit, number>();
    for (const queue of yield* reader.run(readQueues, { tenant: ofAll ? null : tenant })) {
      const inTheWay = new Set(obstaclesTo(books, queue.tenant, queue.params as Demand).map(({ limit }) => limit));
      for (const limit of inTheWay) waiting.set(limit, (waiting.get(limit) ?? 0) + queue.count);
    }
    const caps = Map.groupBy(books.all(), ({ limit }) => limit);
    return all.flatMap((limit) => {
      const { scope, name, running, leases, weight } = limit;
      const used = (permit: string) => caps.get(limit)?.find((cap) => cap.permit === permit)?.now ?? null;
      if (isShared(scope) && !ofAll) return [];
      return {
        tenant: isShared(scope) ? null : limit.tenant,
        scope,
        name,
        running,
        leases,
        weight,
        inUse: { running: used("running"), leases: used("leases") },
        waiting: waiting.get(limit) ?? 0,
      };
    });
  },
);

/** Null unless it waits for its turn under a limit. */
export const placeInLine: (entity: Entity, reader: Reader) => Fx<typeof PlaceInLine.Type | null> = Effect.fnUntraced(
  function* ({ kind, id, pending: { call } }, reader) {
    if (call?.params.lane !== lines.turn || !call.params.isPatient) return null;
    const { tenant } = reader;
    const { books } = yield* readBooks(reader, [tenant, sharedTenant]);
    const [cap] = obstaclesTo(books, tenant, call.params as Demand);
    const ahead = yield* reader.run(countAhead, { tenant, kind, id, most: limits.placeCountedMax });
    return { limit: cap ? describeCap(cap) : null, place: ahead + 1 };
  },
);

export function describePlace({ limit, place }: typeof PlaceInLine.Type): string {
  const where = place > limits.placeCountedMax ? `behind more than ${limits.placeCountedMax}` : `number ${place}`;
  return `it waits for ${limit ?? "its turn"}, and is ${where} in its tenant's line`;
}
