import { randomUUID } from "node:crypto";
import * as Effect from "effect/Effect";
import { type Operation } from "../actors/gateway.ts";
import { fromRow } from "../actors/rows.ts";
import type { Fx } from "../errors.ts";
import { refusal } from "../errors.ts";
import type { DefinedKind } from "../kinds/core/kind.ts";
import type { Toolbox } from "../kinds/core/toolbox.ts";
import { delays, pacing } from "../limits.ts";
import { isHistory } from "../machines/core/lifecycle.ts";
import type { Kind } from "../machines/core/protocols.ts";
import { to } from "../machines/core/protocols.ts";
import { unreadableError } from "../machines/core/snapshot.ts";
import { rollCall } from "../machines/errand/protocol.ts";
import { parse } from "../scalars.ts";
import { unpark } from "../sql/claims.ts";
import type { Mentioning } from "../sql/hosts.ts";
import { mentioning } from "../sql/hosts.ts";
import { readSettings } from "../sql/settings.ts";
import type { Key } from "../sql/statement.ts";
import * as inputs from "./inputs.ts";
import { Registry } from "./registry.ts";
import type { Retirement } from "./views.ts";

/** The machines that work is bound to. */
export interface Hosts {
  /**
   * Says that a machine is gone for good, for every tenant. Its runs end, their holds lift, its resources count as
   * gone, and its workspaces are made again elsewhere from what was pushed. Refused if it is seen to be alive.
   */
  readonly retire: Operation<typeof inputs.RetireHost, Retirement>;
}

export function makeHosts(
  { gateway: { transact }, config, database, until }: Toolbox,
  registry: Registry["Service"],
): Hosts {
  const { run } = database;
  const kinds = Object.values(registry).flatMap(({ name, retiring }) => (retiring ? name : []));

  /** What is bound to the machine, each with its loss. What cannot be read may be bound, and its loss is that failure. */
  const boundTo = (host: string) =>
    Effect.map(run(mentioning, { host, kinds }), (rows) =>
      rows.flatMap((row) => {
        const entity = fromRow(config.lifecycles, row);
        const loss =
          "unreadable" in entity ? unreadableError(entity) : registry[row.kind]?.retiring?.loss(entity, host);
        return loss ? { ...row, loss } : [];
      }),
    );

  /** No node writes to show that it is alive, so it is given something to do. A drained one shows by renewing its claims. */
  const isAlive = Effect.fnUntraced(function* (host: string, before: readonly Mentioning[]) {
    if (host === config.host && config.supervise) return true;
    const key = { tenant: "default", kind: "errand", id: `roll_call_${randomUUID()}` } as const;
    yield* transact(undefined, (unit) => unit.send(rollCall(key.id, host)));
    const patienceMs = Math.min(Math.max(pacing.rollCallMs, config.claimTtlMs / 4), delays.collectWaitMs);
    const callOff = Effect.ignore(transact(undefined, (unit) => unit.send(to("errand", key.id, { type: "discard" }))));
    const answered = until(key, ({ entity }) => entity.status === "done");
    if ((yield* Effect.ensuring(Effect.timeoutOption(answered, patienceMs), callOff))._tag === "Some") return true;
    const expiries = new Map(before.map(({ claim }) => [claim?.epoch, claim?.due]));
    return (yield* boundTo(host)).some(({ claim }) => claim && claim.due > (expiries.get(claim.epoch) ?? Infinity));
  });

  const writeOff = (host: string, { tenant, kind, id }: Key): Fx<void> =>
    transact({ tenant }, (unit) =>
      Effect.gen(function* () {
        const entity = yield* unit.get(kind as Kind, id);
        const { retiring, lifecycle } = registry[kind] as DefinedKind;
        if (!retiring?.loss(entity, host) || isHistory(lifecycle, entity)) return;
        yield* unit.send({ kind, id, event: yield* retiring.news(entity, host, unit) });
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
    const bound = yield* boundTo(host);
    if (yield* isAlive(host, bound)) return yield* refusal("in_use", `a supervisor on ${host} is alive; stop it first`);
    if (bound.length === 0) return yield* refusal("not_found", `nothing is bound to a machine named ${host}`);

    const writtenOff: Retirement["writtenOff"][number][] = [];
    const skipped: string[] = [];
    for (const kind of kinds) {
      for (const found of dryRun ? bound : yield* boundTo(host)) {
        if (found.kind !== kind) continue;
        const { tenant, id } = found;
        const loss = typeof found.loss === "string" ? Effect.succeed(found.loss) : Effect.fail(found.loss);
        const done = yield* Effect.result(Effect.tap(loss, () => (dryRun ? Effect.void : writeOff(host, found))));
        if (done._tag === "Success") writtenOff.push({ tenant, kind: kind as Kind, id, loss: done.success });
        else skipped.push(`${kind} ${id} of the tenant ${tenant}: ${done.failure.message}`);
      }
    }
    return { host, dryRun, writtenOff, skipped };
  });

  return { retire };
}
