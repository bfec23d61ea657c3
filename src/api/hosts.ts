import { randomUUID } from "node:crypto";
import * as Effect from "effect/Effect";
import type { Toolbox } from "../actors/handlers/handler.ts";
import type { UnitOfWork } from "../actors/unit-of-work.ts";
import { refusal } from "../errors.ts";
import { delays, pacing } from "../limits.ts";
import type { AnyEvent, Entity, Kind } from "../machines/core/entity.ts";
import { viewOf } from "../machines/core/lifecycle.ts";
import { rollCall } from "../machines/errand/protocol.ts";
import { type ContextOf, to } from "../machines/protocols.ts";
import { unpark } from "../sql/claims.ts";
import { type Bound, boundTo } from "../sql/hosts.ts";
import { readSettings } from "../sql/settings.ts";
import type { Until } from "./following.ts";
import { type Fx, type Gateway, type Operation, read } from "./gateway.ts";
import * as inputs from "./inputs.ts";
import { leftBy } from "./left.ts";
import { parse } from "./scalars.ts";
import type { Retirement } from "./views.ts";

/** The machines that work is bound to. */
export interface Hosts {
  /**
   * Says that a machine is gone for good, for every tenant. Its runs end, their holds lift, its resources count as
   * gone, and its workspaces are made again elsewhere from what was pushed. Refused if it is seen to be alive.
   */
  readonly retire: Operation<typeof inputs.RetireHost, Retirement>;
}

/** Ending a run leaves work for its workspace and leases, and those leave errands. */
const order: readonly Kind[] = ["run", "workspace", "lease", "sweep", "errand"];

function lossOf(entity: Entity, host: string): string {
  const { is } = viewOf(entity);
  const left = leftBy(entity);
  if (entity.kind === "run") return is("work.ended") ? "what it still holds is let go" : "it ends";
  if (entity.kind === "workspace")
    return is("removed") ? "nothing: it was removed" : `whatever was not pushed from ${left?.path ?? left?.binding}`;
  if (entity.kind === "errand") return `${(entity.context as ContextOf<"errand">).job} is not done`;
  return left?.host === host ? `all that is in ${left.ref ?? "what it was making"}` : "its warm agent";
}

/** What tells an entity that the machine is gone, or null if it is no longer bound there. */
const newsFor = Effect.fnUntraced(function* (unit: UnitOfWork, entity: Entity, host: string) {
  if (entity.kind === "errand") return viewOf(entity).is("done") ? null : { type: "discard" };
  const context = entity.context as Partial<ContextOf<"run">>;
  if (context.host !== host)
    return entity.kind === "lease" && context.warm?.host === host ? { type: "agent.lost" } : null;
  if (entity.kind !== "run") return { type: "host.retired", left: leftBy(entity) };
  const workspace = context.workspace && (yield* unit.find("workspace", context.workspace.id));
  return { type: "host.retired", withWorkspace: workspace?.context.host === host };
});

export function makeHosts({ transact }: Gateway, { config, database }: Toolbox, until: Until): Hosts {
  const { run } = database;

  /** No node writes to show that it is alive, so it is given something to do. A drained one shows by renewing its claims. */
  const isAlive = Effect.fnUntraced(function* (host: string, before: readonly Bound[]) {
    if (host === config.host && config.supervise) return true;
    const key = { tenant: "default", kind: "errand", id: `roll_call_${randomUUID()}` } as const;
    yield* transact(undefined, (unit) => unit.send(rollCall(key.id, host)));
    const patienceMs = Math.min(Math.max(pacing.rollCallMs, config.claimTtlMs / 4), delays.collectWaitMs);
    const callOff = Effect.ignore(transact(undefined, (unit) => unit.send(to("errand", key.id, { type: "discard" }))));
    const answered = until(key, ({ status }) => status === "done");
    if ((yield* Effect.ensuring(Effect.timeoutOption(answered, patienceMs), callOff))._tag === "Some") return true;
    const expiries = new Map(before.map(({ claim }) => [claim?.epoch, claim?.due]));
    return (yield* run(boundTo, { host })).some(
      ({ claim }) => claim && claim.due > (expiries.get(claim.epoch) ?? Infinity),
    );
  });

  const writeOff = (host: string, { tenant, kind, id }: Bound): Fx<void> =>
    transact({ tenant }, (unit) =>
      Effect.gen(function* () {
        const entity = yield* unit.get(kind as Kind, id);
        const event: AnyEvent | null = yield* newsFor(unit, entity, host);
        if (event === null) return;
        yield* unit.send({ kind: entity.kind, id, event });
        yield* unit.run(unpark, { tenant, kind, id });
      }),
    );

  const retire: Hosts["retire"] = Effect.fnUntraced(function* (input, options) {
    const { host, dryRun = false } = yield* parse(inputs.RetireHost, input);
    if (options?.tenant !== undefined || options?.transaction !== undefined)
      return yield* refusal(
        "invalid_input",
        "a machine is retired for every tenant and in many transactions, so give neither",
      );
    if ((yield* run(readSettings, null)).restoring)
      return yield* refusal("unavailable", "a restore is declared, so no machine can show that it is alive");
    const bound = yield* run(boundTo, { host });
    if (yield* isAlive(host, bound)) return yield* refusal("in_use", `a supervisor on ${host} is alive; stop it first`);
    if (bound.length === 0) return yield* refusal("not_found", `nothing is bound to a machine named ${host}`);

    const writtenOff: Retirement["writtenOff"][number][] = [];
    const skipped: string[] = [];
    for (const kind of order) {
      for (const found of dryRun ? bound : yield* run(boundTo, { host })) {
        if (found.kind !== kind) continue;
        const { tenant, id } = found;
        const loss = Effect.map(read({ tenant, run }, kind, id), (entity) => lossOf(entity, host));
        const done = yield* Effect.result(Effect.tap(loss, () => (dryRun ? Effect.void : writeOff(host, found))));
        if (done._tag === "Success") writtenOff.push({ tenant, kind, id, loss: done.success });
        else skipped.push(`${kind} ${id} of the tenant ${tenant}: ${done.failure.message}`);
      }
    }
    return { host, dryRun, writtenOff, skipped };
  });

  return { retire };
}
