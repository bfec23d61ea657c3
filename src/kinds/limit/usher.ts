import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Metric from "effect/Metric";
import type { Usher } from "../../actors/hosted.ts";
import { Rota } from "../../actors/rota.ts";
import type { Together } from "../../actors/together.ts";
import type { Fx } from "../../errors.ts";
import { pacing } from "../../limits.ts";
import { Books } from "../../machines/limit/books.ts";
import { type AwaitRoom, type Demand, lines } from "../../machines/limit/demand.ts";
import { gates } from "../../machines/limit/gates.ts";
import { type LimitContext, sharedTenant } from "../../machines/limit/protocol.ts";
import { isRemote } from "../../sandbox/exec.ts";
import { type Queue, type Survey, survey } from "../../sql/routines/lines.ts";
import { writeSetting } from "../../sql/settings.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { Allotment, holdingIn, type Site } from "./allot.ts";
import { type Decisions, letIn, Misses } from "./letting-in.ts";
import { sharingMetrics } from "./metrics.ts";
import { RoomLine } from "./room.ts";
import { longestIdle, offersUnder } from "./statements.ts";
import { takeTurns } from "./turns.ts";

function siteOf({ config: { host, driverTimeoutMs }, drivers }: Toolbox, now: number): Site {
  return {
    host,
    leftBy: now - driverTimeoutMs,
    driver: (name) => {
      const driver = drivers.get(name);
      return (
        driver && {
          isLocal: driver.local === true,
          isRemote: isRemote(driver),
          mountsCheckout: driver.usesWorkspacePath !== false,
        }
      );
    },
  };
}

/** How many leases the waiters could use, under each key. */
function keysWanted(queues: readonly Queue<Demand>[]) {
  const wanted = queues.flatMap(({ tenant, waiters }) =>
    waiters.flatMap(({ params }) =>
      params.leases.flatMap((want) => [
        ...(want?.reuseKey ? [{ tenant, key: want.reuseKey }] : []),
        ...(want?.spareKey ? [{ tenant: sharedTenant, key: want.spareKey }] : []),
      ]),
    ),
  );
  // Some of them may be on other machines, so a few more are read.
  return Array.from(Map.groupBy(wanted, ({ tenant, key }) => key + tenant).values(), (same) => ({
    ...(same[0] as (typeof wanted)[number]),
    count: same.length + pacing.firstSurveyed,
  }));
}

/**
 * Lets in those that wait for permits, kept sandboxes or capacity. A round is one transaction, under one lock for all
 * nodes, in which it counts what is held and takes the steps of those that fit. So a limit holds exactly, and a crash
 * leaves nothing half given.
 */
export function makeUsher(tools: Toolbox): Usher {
  const { config, node, together } = tools;
  const misses = new Misses(node);
  const roomLines = new Map<string, RoomLine>();
  let rota = new Rota();
  let budget: number = pacing.firstSurveyed;

  const allot = Effect.fnUntraced(function* ({ run }: Together, found: Survey, turns: Rota) {
    const queues = found.queues.filter(({ lane }) => lane === lines.turn) as Queue<Demand>[];
    const keys = keysWanted(queues);
    const books = new Books(found.limits.map(({ tenant, context }) => ({ ...(context as LimitContext), tenant })));
    const allotment = new Allotment(
      books,
      found.held,
      keys.length === 0 ? [] : yield* run(offersUnder, keys),
      siteOf(tools, found.now),
    );
    const { runs = [], pools = [] } = Object.groupBy(queues, ({ waiters }) =>
      waiters[0]?.params.agent === null ? "pools" : "runs",
    );
    const offer = allotment.offer.bind(allotment);
    const isCutShort = takeTurns(runs, turns, offer) || takeTurns(pools, new Rota(), offer);

    const { grants, idle, hasPromised } = allotment;
    const groups = idle.flatMap(({ tenant, holds, evicted: count }) => (count > 0 ? { tenant, holds, count } : []));
    const except = grants.flatMap(({ offers }) => offers.flatMap((taken) => taken?.id ?? []));
    return {
      grants,
      isCutShort,
      hasPromised,
      evictions: groups.length === 0 ? [] : yield* run(longestIdle, { groups, except }),
    };
  });

  const pickForRoom = Effect.fnUntraced(function* ({ run }: Together, { queues, held, now, gates: standing }: Survey) {
    const waiting = Map.groupBy(
      queues.filter(({ lane }) => lane === lines.room) as Queue<AwaitRoom["params"]>[],
      ({ queue }) => queue,
    );
    const tries: Decisions["tries"][number][] = [];
    let againAt = Infinity;
    const gated = standing.flatMap((gate) =>
      gate.startsWith(gates.full("")) ? gate.slice(gates.full("").length) : [],
    );
    for (const name of new Set([...waiting.keys(), ...gated])) {
      const line = roomLines.get(name) ?? new RoomLine();
      const trying = held.reduce((sum, group) => sum + (holdingIn(group).tries === name ? group.count : 0), 0);
      const { picked, isClear, ...next } = line.pick(waiting.get(name) ?? [], trying, now);
      tries.push(...picked);
      againAt = Math.min(againAt, next.againAt);
      if (isClear) roomLines.delete(name);
      else roomLines.set(name, line);
      if (isClear === standing.includes(gates.full(name)))
        yield* run(writeSetting, { name: `gate/${gates.full(name)}`, value: !isClear || null, wake: true });
    }
    return { tries, againInMs: againAt - now };
  });

  const round = Effect.fnUntraced(function* (both: Together, formats: Readonly<Record<string, number>>, turns: Rota) {
    const found = yield* both.run(survey, {
      lanes: Object.values(lines),
      budget,
      formats,
      shunned: misses.shunned(),
      limits: { kind: "limit", key: gates.limits, shared: sharedTenant },
      timeouts: { lockMs: pacing.lastRecheckMs, idleMs: Math.ceil(config.claimTtlMs / 2) },
    });
    const { grants, evictions, isCutShort, hasPromised } = yield* allot(both, found, turns);
    const { tries, againInMs } = yield* pickForRoom(both, found);
    const counts = yield* letIn(both, { grants, evictions, tries }, misses);
    // With nobody let in, a wider look is worth taking only until it is as wide as it gets.
    const looksOn = isCutShort && (grants.length > 0 || budget < pacing.surveyedMax);
    budget = Math.min(pacing.surveyedMax, Math.max(pacing.firstSurveyed, isCutShort ? 4 * budget : 2 * grants.length));
    return {
      counts,
      againInMs: looksOn ? 0 : Math.min(againInMs, misses.againInMs(), hasPromised ? config.driverTimeoutMs : Infinity),
    };
  });

  return {
    lanes: Object.values(lines),
    hasChores: () => node.moment().gates?.some((gate) => gate.startsWith(gates.full(""))) === true,
    forgive: () => misses.forget(),
    round: (formats): Fx<number> =>
      Effect.gen(function* () {
        const turns = rota.copy();
        const { counts, againInMs } = yield* together((both) => round(both, formats, turns));
        if (counts.missed === 0 || counts.admitted > 0) rota = turns;
        yield* Metric.update(sharingMetrics.admitted, counts.admitted);
        yield* Metric.update(sharingMetrics.drawn, counts.drawn);
        yield* Metric.update(sharingMetrics.evicted, counts.evicted);
        for (const waitedMs of counts.waits) yield* Metric.update(sharingMetrics.waited, waitedMs / 1000);
        return againInMs;
      }).pipe(
        // One waiter's step failed, and took the round with it. The next round goes on without that one.
        Effect.catchCause((cause) =>
          !Cause.hasInterrupts(cause) && misses.blame(cause) ? Effect.succeed(0) : Effect.failCause(cause),
        ),
      ),
  };
}
